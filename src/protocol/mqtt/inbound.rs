//! The packets that follow CONNECT.

mod subscribing;

use std::net::SocketAddr;

use arrayvec::ArrayVec;
use bumpalo::Bump;
use bytes::BytesMut;
use smallvec::SmallVec;

use super::{
    open::{Aliases, Open, Persistence},
    receipts::{Expected, Owed},
    replies::Replies,
};
use crate::{
    broker::{Ack, Batch, Client, Farewell, Receipt, Release, Unpublished, Verdict},
    clock::Timestamp,
    message::{Message, QoS},
    path::PathError,
    protocol::Ending,
    store::Ticket,
    wire::{
        Dialect,
        mqtt::{Code, Fault, Packet, Publish, decode, encode::Reply, properties},
    },
};

/// A few bytes of input can stand for a long path, so a turn ends when its copies reach this size.
const MAX_COPIES: usize = 1 << 20;
const PUBACK_SIZE: usize = 4;

/// Handles the whole packets at the start of `input`. Returns how many bytes they took.
pub fn handle(open: &mut Open, address: SocketAddr, input: &[u8]) -> Result<usize, Ending> {
    let Open { client, dialect, persistence, replies, aliases, .. } = open;
    let copies = Bump::new();
    let mut turn = Turn {
        client,
        address,
        dialect: *dialect,
        persistence: *persistence,
        replies,
        aliases,
        copies: &copies,
        batch: client.batch(),
        ready: BytesMut::new(),
        acknowledged: SmallVec::new(),
        gathered: ArrayVec::new(),
    };
    let handled = turn.packets(input);
    let settled = turn.acknowledge_gathered();
    turn.send_ready();
    if !turn.acknowledged.is_empty() {
        client.acknowledge(&turn.acknowledged, Ack::Taken)?;
    }
    settled?;
    handled
}

/// One go at a connection's input.
struct Turn<'a> {
    client: &'a Client,
    address: SocketAddr,
    dialect: Dialect,
    persistence: Persistence,
    replies: &'a mut Replies,
    aliases: &'a mut Aliases,
    /// For the paths and properties that the input does not hold as they are needed.
    copies: &'a Bump,
    batch: Batch<'a>,
    /// Replies that wait only for the turn to end.
    ready: BytesMut,
    /// The identifiers in its PUBACKs, which are settled together.
    acknowledged: SmallVec<[u16; 32]>,
    /// The identifiers of its QoS 1 messages whose receipts the batch has yet to give.
    gathered: ArrayVec<u16, { Batch::MAX_GATHERED }>,
}

impl<'a> Turn<'a> {
    fn packets(&mut self, input: &'a [u8]) -> Result<usize, Ending> {
        let max_packet_size = self.client.broker().limits().max_packet_size;
        let mut rest = input;
        while let Some(frame) = decode::frame(rest, max_packet_size)? {
            rest = &rest[frame.len..];
            if frame.is_publish() {
                self.publish(&decode::publish(self.dialect, frame, self.batch.path())?)?;
            } else {
                self.control(decode::control(self.dialect, frame)?)?;
            }
            if self.replies.is_backed_up(self.client) || self.copies.allocated_bytes() > MAX_COPIES {
                break;
            }
        }
        Ok(input.len() - rest.len())
    }

    #[inline]
    fn publish(&mut self, publish: &Publish<'a>) -> Result<(), Ending> {
        let Publish { path, id, qos, retain, properties, payload } = *publish;
        let mut message = Message { qos, retain, ..Message::new(path, payload) };
        match properties.if_all_travel() {
            Some(encoded) => message.properties = encoded,
            None => self.apply_properties(publish, &mut message)?,
        }
        if qos == QoS::AtLeastOnce
            && self.batch.gather(message).map_err(|error| bad_path(message.path, error))?
        {
            self.gathered.push(id);
            return if self.gathered.is_full() { Ok(self.acknowledge_gathered()?) } else { Ok(()) };
        }
        self.acknowledge_gathered()?;
        let receipt = if qos == QoS::ExactlyOnce {
            self.publish_once(id, message)?
        } else {
            self.batch.publish(message, Ticket::default()).map_err(|error| bad_path(message.path, error))?
        };
        if qos > QoS::AtMostOnce {
            self.acknowledge(Owed { id, qos }, receipt)?;
        } else if retain && self.client.store().is_congested() {
            self.replies.add(receipt.ticket, None, self.client.store(), self.dialect, &mut self.ready);
        }
        Ok(())
    }

    /// Takes out the properties that are for the broker alone.
    fn apply_properties(
        &mut self,
        Publish { properties, .. }: &Publish<'a>,
        message: &mut Message<'a>,
    ) -> Result<(), Fault> {
        message.properties = self.copies.alloc_slice_copy(&properties.those_that_travel());
        message.expires_at = properties.number(properties::MESSAGE_EXPIRY).map(Timestamp::in_seconds);
        let Some(alias) = properties.number(properties::TOPIC_ALIAS) else { return Ok(()) };
        let limit = self.client.broker().limits().max_topic_aliases;
        if alias > limit.into() {
            let reason = format!("topic alias {alias} is over limits.max_topic_aliases ({limit})");
            return Err(Fault::new(Code::TopicAliasInvalid, reason));
        }
        let aliases = self.aliases.get_or_insert_default();
        if message.path.is_empty() {
            let path = aliases
                .get(&alias)
                .ok_or_else(|| Fault::protocol(format_args!("topic alias {alias} is not set")))?;
            message.path =
                if path == self.batch.path() { self.batch.path() } else { self.copies.alloc_str(path) };
        } else {
            aliases.insert(alias, message.path.into());
        }
        Ok(())
    }

    fn publish_once(&mut self, id: u16, message: Message<'a>) -> Result<Receipt, Ending> {
        // MQTT 3 is told of no limit, and has only so many identifiers anyway.
        let limit = if self.dialect == Dialect::Mqtt5 {
            self.client.broker().limits().receive_maximum
        } else {
            u16::MAX
        };
        self.client.publish_once(&mut self.batch, id, message, limit.into()).map_err(
            |failure| match failure {
                Unpublished::Path(error) => bad_path(message.path, error).into(),
                Unpublished::Evicted(eviction) => eviction.into(),
                Unpublished::TooManyUnreleased => {
                    let reason =
                        format!("it has more QoS 2 messages open than limits.receive_maximum ({limit})");
                    Fault::new(Code::ReceiveMaximumExceeded, reason).into()
                }
            },
        )
    }

    /// It comes before any other packet is handled, so that replies keep their order.
    #[inline]
    fn acknowledge_gathered(&mut self) -> Result<(), Fault> {
        if self.gathered.is_empty() {
            return Ok(());
        }
        self.ready.reserve(self.gathered.len() * PUBACK_SIZE);
        let mut receipts = self.gathered.take().into_iter().zip(self.batch.receipts());
        receipts.try_for_each(|(id, receipt)| self.acknowledge(Owed { id, qos: QoS::AtLeastOnce }, receipt))
    }

    #[inline(always)]
    fn acknowledge(&mut self, owed: Owed, receipt: Receipt) -> Result<(), Fault> {
        if receipt.verdict == Verdict::Travelling
            && let Some(promise) = self.batch.take_promise()
        {
            self.replies.defer(owed, Expected::Promised(promise));
        } else if self.replies.awaits_stages() && !self.client.holds_stage() {
            // A holder is not made to wait, since the chain may be waiting for it.
            self.replies.defer(owed, Expected::Known(receipt));
        } else {
            self.reply(receipt.ticket, owed.reply(receipt.verdict, self.dialect)?);
        }
        Ok(())
    }

    fn control(&mut self, packet: Packet<'_>) -> Result<(), Ending> {
        self.acknowledge_gathered()?;
        match packet {
            Packet::PubAck { id } => self.acknowledged.push(id),
            Packet::PubRec { id, refused: true } => self.client.acknowledge(&[id], Ack::Refused)?,
            Packet::PubRec { id, refused: false } => match self.client.release_outbound(id)? {
                Release::After(ticket) => self.reply(ticket, Reply::PubRel { id, known: true }),
                Release::Unknown => self.reply(Ticket::default(), Reply::PubRel { id, known: false }),
                Release::Early => {}
            },
            Packet::PubRel { id } => {
                let (known, ticket) = self.client.release_inbound(id)?;
                self.reply(ticket, Reply::PubComp { id, known });
            }
            Packet::PubComp { id } => self.client.acknowledge(&[id], Ack::Completed)?,
            Packet::Subscribe { id, requests } => self.subscribe(id, &requests)?,
            Packet::Unsubscribe { id, filters } => self.unsubscribe(id, &filters)?,
            // It does not wait for the disk, or a slow commit could look like a dead broker.
            Packet::PingReq => Reply::PingResp.write(self.dialect, &mut self.ready),
            Packet::Disconnect { session_expiry: Some(1..), .. } if self.persistence == Persistence::None => {
                return Err(Fault::protocol("DISCONNECT gives an expiry to a session that had none").into());
            }
            Packet::Disconnect { reason, session_expiry } => {
                return Err(Ending::Goodbye(Farewell {
                    withdraws_will: reason == 0,
                    expiry: session_expiry,
                }));
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn reply(&mut self, ticket: Ticket, reply: Reply) {
        self.replies.add(ticket, Some(reply), self.client.store(), self.dialect, &mut self.ready);
    }

    /// Messages go first, so a PINGRESP shows that all before its PINGREQ has been routed.
    fn send_ready(&mut self) {
        self.batch.pause();
        self.client.reply(&self.ready);
        self.ready.clear();
    }
}

#[cold]
fn bad_path(path: &str, error: PathError) -> Fault {
    let code =
        if matches!(error, PathError::TooDeep(_)) { Code::TopicNameInvalid } else { Code::ProtocolError };
    Fault::new(code, format!("cannot publish to topic {:?}: {error}", excerpt(path)))
}

/// As much of a client's text as a log line should hold.
fn excerpt(text: &str) -> &str {
    &text[..text.floor_char_boundary(200)]
}
