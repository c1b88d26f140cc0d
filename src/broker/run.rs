//! A run: messages for the same receivers, encoded once for all that would get the same bytes.

use std::ops::Range;

use arrayvec::ArrayVec;
use bytes::Bytes;

use super::{
    bulk,
    outbox::{Cargo, Outbox},
    services::Total,
};
use crate::{
    message::Message,
    wire::{Framing, nats},
};

/// From this size on, outboxes refer to one copy of a run.
const SHARE_FROM: usize = 4 << 10;
/// Enough for the dialects and options that mix on one topic.
const KEPT_ENCODINGS: usize = 4;

pub struct Run<'a> {
    pub messages: &'a [Message<'a>],
    /// The one copy of a lone, bulky message's payload. Unless it is given, it is made with NATS's ending.
    pub payload: Option<Bytes>,
    encodings: &'a mut Encodings,
}

/// Scratch space, kept from one run to the next.
#[derive(Default)]
pub struct Encodings {
    made: ArrayVec<Encoding, KEPT_ENCODINGS>,
    small: Vec<u8>,
}

struct Encoding {
    framing: Framing,
    messages: usize,
    packets: Packets,
}

enum Packets {
    Small(Range<usize>),
    Shared(Bytes),
}

impl<'a> Run<'a> {
    /// `messages` is not empty, and they agree in QoS and retain flag. They share a path too, unless
    /// every receiver is a session with no replay under way.
    pub fn new(messages: &'a [Message<'a>], encodings: &'a mut Encodings) -> Self {
        encodings.clear();
        Self { messages, payload: None, encodings }
    }

    /// The first message, which stands for all in what they have in common.
    pub fn first(&self) -> &'a Message<'a> {
        &self.messages[0]
    }

    /// Returns how many messages were small enough to be added.
    #[inline]
    pub fn append_to(
        &mut self,
        outbox: &mut Outbox,
        framing: Framing,
        essential: bool,
        total: &'static Total,
    ) -> usize {
        let known = self.encodings.made.iter().position(|encoding| encoding.framing == framing);
        if known.is_none() && matches!(self.messages, [message] if bulk::is_bulky(message)) {
            return self.append_bulky(outbox, &framing, essential, total);
        }
        let at = known.unwrap_or_else(|| self.encode(framing, total));
        let Encoding { messages, packets, .. } = &self.encodings.made[at];
        let cargo = Cargo { messages: *messages as u32, essential };
        match packets {
            _ if *messages == 0 => {}
            Packets::Small(range) => {
                outbox.append(cargo, |out| out.extend_from_slice(&self.encodings.small[range.clone()]))
            }
            Packets::Shared(bytes) => outbox.append_shared(cargo, bytes.clone()),
        }
        *messages
    }

    #[inline(never)]
    fn append_bulky(
        &mut self,
        outbox: &mut Outbox,
        framing: &Framing,
        essential: bool,
        total: &'static Total,
    ) -> usize {
        let message = self.first();
        let Some(head) = framing.head(message) else { return 0 };
        let copy = || Outbox::share([message.payload, nats::encode::END].concat(), total);
        let payload = self.payload.get_or_insert_with(copy);
        let rest = if framing.recipient.is_some() {
            payload.clone()
        } else {
            payload.slice(..message.payload.len())
        };
        outbox.append_bulky(Cargo { messages: 1, essential }, &head, rest);
        1
    }

    #[inline]
    fn encode(&mut self, framing: Framing, total: &'static Total) -> usize {
        if self.encodings.made.is_full() {
            self.encodings.clear();
        }
        let Encodings { made, small } = self.encodings;
        let overhead = framing.overhead();
        let size = self
            .messages
            .iter()
            .map(|m| m.path.len() + m.properties.len() + m.payload.len() + overhead)
            .sum();
        let (messages, packets) = if size < SHARE_FROM {
            let start = small.len();
            small.reserve(size);
            (framing.encode(self.messages, small), Packets::Small(start..small.len()))
        } else {
            let mut packets = Vec::with_capacity(size);
            (framing.encode(self.messages, &mut packets), Packets::Shared(Outbox::share(packets, total)))
        };
        made.push(Encoding { framing, messages, packets });
        made.len() - 1
    }
}

impl Encodings {
    fn clear(&mut self) {
        self.made.clear();
        self.small.clear();
    }
}
