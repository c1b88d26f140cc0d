//! A session's present connection, as the broker sees it.

use std::{net::SocketAddr, task::Waker};

use compact_str::CompactString;
use hashbrown::HashMap;

use super::{
    bulk,
    outbox::{Cargo, Outbox},
    run::{Encodings, Run},
    services::Services,
};
use crate::{
    message::{Message, OwnedMessage, Terms},
    metrics::Loss,
    wire::{Alias, Dialect, Framing, mqtt::encode, nats::Recipient},
};

/// What a connection speaks and can take.
#[derive(Debug, Clone, Copy)]
pub struct Peer {
    pub address: SocketAddr,
    pub dialect: Dialect,
    pub max_packet_size: u32,
    /// How many QoS 1 and 2 messages it may have unacknowledged.
    pub window: u16,
    pub max_aliases: u16,
}

/// Why the broker ends a connection that has done nothing to the protocol.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Eviction {
    #[error("another connection took over its session")]
    TakenOver,
    #[error("the broker is shutting down")]
    Shutdown,
    #[error("its user was removed from the password file")]
    UserRemoved,
    #[error("it does not read, and all outboxes are at limits.max_total_outbox_size")]
    NotReading,
}

pub struct Link {
    pub peer: Peer,
    pub outbox: Outbox,
    pub waker: Waker,
    /// Whether the connection will look at the outbox again without being woken.
    pub alert: bool,
    pub eviction: Option<Eviction>,
    /// Whether the password file vouches for it.
    pub has_password: bool,
    /// The size of the portion that the connection is writing.
    pub sending: u32,
    aliases: Option<Box<HashMap<CompactString, u16>>>,
}

impl Link {
    pub fn new(peer: Peer, has_password: bool, waker: Waker, services: &'static Services) -> Self {
        let outbox = Outbox::new(&services.outbox_bytes);
        Self { peer, outbox, waker, alert: true, eviction: None, has_password, sending: 0, aliases: None }
    }

    /// Adds a run at QoS 0. Returns how many of its messages the peer can take.
    #[inline]
    pub fn send_run(
        &mut self,
        run: &mut Run<'_>,
        terms: Terms,
        essential: bool,
        services: &'static Services,
    ) -> usize {
        let share_a_path = |a: &Message<'_>, b: &Message<'_>| a.path == b.path;
        if self.peer.max_aliases > 0 && !run.messages.iter().all(|message| share_a_path(message, run.first()))
        {
            let encodings = &mut Encodings::default();
            let send =
                |part| self.send_run(&mut Run::new(part, encodings), terms.clone(), essential, services);
            return run.messages.chunk_by(share_a_path).map(send).sum();
        }
        let framing = self.framing(run.messages, terms);
        let alias = framing.alias;
        let essential = essential || matches!(alias, Alias::Define(_));
        let sent = run.append_to(&mut self.outbox, framing, essential, &services.outbox_bytes);
        self.sent(sent, run.first().path, alias);
        sent
    }

    /// Adds a run for one tap. Returns how many of its messages the peer can take.
    pub fn send_tapped(
        &mut self,
        run: &mut Run<'_>,
        recipient: &Recipient,
        services: &'static Services,
    ) -> usize {
        let plain = self.framing(run.messages, Terms::of(run.first(), []));
        let framing = Framing { recipient: Some(recipient.clone()), ..plain };
        let sent = run.append_to(&mut self.outbox, framing, false, &services.outbox_bytes);
        self.sent(sent, run.first().path, Alias::None);
        sent
    }

    /// Adds a message from the queue. Returns whether the peer can take it.
    #[inline(always)]
    pub fn send_queued(
        &mut self,
        kept: &OwnedMessage,
        terms: Terms,
        packet_id: u16,
        duplicate: bool,
        services: &'static Services,
    ) -> bool {
        let message = &kept.view();
        let messages = std::slice::from_ref(message);
        let framing = Framing { packet_id, duplicate, ..self.framing(messages, terms) };
        let sent = if bulk::is_bulky(message) {
            self.append_bulky(kept, &framing, services)
        } else {
            self.outbox.append(Cargo::CONTROL, |out| framing.encode(messages, out))
        };
        self.sent(sent, message.path, framing.alias);
        sent > 0
    }

    pub fn send_control(&mut self, packets: &[u8]) {
        self.outbox.append(Cargo::CONTROL, |out| out.extend_from_slice(packets));
    }

    pub fn evict(&mut self, eviction: Eviction) {
        self.eviction.get_or_insert(eviction);
        self.waker.wake_by_ref();
    }

    #[inline]
    fn framing(&self, messages: &[Message<'_>], terms: Terms) -> Framing {
        let Peer { dialect, max_packet_size, max_aliases, .. } = self.peer;
        let alias = if max_aliases == 0 { Alias::None } else { self.alias(messages) };
        Framing { dialect, max_packet_size, terms, packet_id: 0, duplicate: false, alias, recipient: None }
    }

    #[inline(never)]
    fn append_bulky(&mut self, kept: &OwnedMessage, framing: &Framing, services: &'static Services) -> usize {
        let Some(head) = framing.head(&kept.view()) else { return 0 };
        self.outbox.append_bulky(Cargo::CONTROL, &head, bulk::payload_of(kept, services));
        1
    }

    /// The first paths that a connection gets keep their aliases for as long as it lasts.
    fn alias(&self, messages: &[Message<'_>]) -> Alias {
        // The property's three bytes must not be what makes a message too large.
        if messages.iter().any(|message| message.size() > self.peer.max_packet_size as usize) {
            return Alias::None;
        }
        let Some(aliases) = &self.aliases else { return Alias::Define(1) };
        match aliases.get(messages[0].path) {
            Some(&number) => Alias::Use(number),
            None if aliases.len() < self.peer.max_aliases.into() => Alias::Define(aliases.len() as u16 + 1),
            None => Alias::None,
        }
    }

    #[inline(always)]
    fn sent(&mut self, messages: usize, path: &str, alias: Alias) {
        if let (Alias::Define(number), 1..) = (alias, messages) {
            self.aliases.get_or_insert_default().insert(path.into(), number);
        }
        if !self.alert {
            self.alert = true;
            self.waker.wake_by_ref();
        }
    }
}

/// Why an MQTT link did not take a message.
#[cold]
pub fn why_unsent(message: &Message<'_>) -> Loss {
    if encode::is_unprintable(message) { Loss::Unprintable } else { Loss::TooLarge }
}
