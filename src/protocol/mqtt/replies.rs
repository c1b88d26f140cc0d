//! Acknowledgements that wait for the disk. They leave in the order of their requests, but that PUBACK
//! and PUBREC join the line only once the stages are done with their message and all before it.

use std::{collections::VecDeque, task::Waker};

use bytes::BytesMut;

use super::receipts::{Expected, Owed, Receipts};
use crate::{
    broker::{Client, Sending},
    store::{Store, Ticket, Watch},
    wire::{
        Dialect,
        mqtt::{
            Code, Fault,
            encode::{PubAckReason, Reply},
        },
    },
};

/// With this many waiting, the client is not read from.
const MAX_WAITING: usize = 8192;

/// It holds no memory while nothing waits.
#[derive(Default)]
pub struct Replies(Option<Box<Waiting>>);

#[derive(Default)]
struct Waiting {
    /// `None` says nothing, and only slows a client that outruns the disk.
    replies: VecDeque<(Ticket, Option<Reply>)>,
    receipts: Receipts,
    subacks: usize,
    watch: Watch,
}

impl Replies {
    /// Writes the reply to `ready` if it may go now, and keeps it otherwise.
    #[inline(always)]
    pub fn add(
        &mut self,
        ticket: Ticket,
        reply: Option<Reply>,
        store: &Store,
        dialect: Dialect,
        ready: &mut BytesMut,
    ) {
        if self.0.is_none() && store.is_durable(ticket) {
            reply.into_iter().for_each(|reply| reply.write(dialect, ready));
        } else {
            let waiting = self.0.get_or_insert_default();
            waiting.subacks += usize::from(matches!(reply, Some(Reply::SubAck { .. })));
            waiting.replies.push_back((ticket, reply));
        }
    }

    /// Keeps an acknowledgement until the stages are done with its message, and with those before it.
    pub fn defer(&mut self, owed: Owed, expected: Expected) {
        self.0.get_or_insert_default().receipts.push(owed, expected);
    }

    #[inline]
    pub fn awaits_stages(&self) -> bool {
        self.0.as_ref().is_some_and(|waiting| !waiting.receipts.is_empty())
    }

    /// A stage's holder is read however many of its messages are at stages, or its answers would be stuck.
    #[inline]
    pub fn is_backed_up(&self, client: &Client) -> bool {
        self.0.as_deref().is_some_and(|Waiting { replies, receipts, .. }| {
            replies.len() >= MAX_WAITING
                || (!replies.is_empty() && client.store().is_congested())
                || (receipts.len() >= MAX_WAITING && !client.holds_stage())
        })
    }

    pub fn holds_suback(&self) -> bool {
        self.0.as_ref().is_some_and(|waiting| waiting.subacks > 0)
    }

    /// Writes those that may go now to `ready`, and has `waker` woken for the rest.
    #[inline]
    pub fn poll(
        &mut self,
        store: &Store,
        dialect: Dialect,
        waker: &Waker,
        ready: &mut BytesMut,
    ) -> Result<(), Fault> {
        let Some(waiting) = &mut self.0 else { return Ok(()) };
        let mut refusal = Ok(());
        while refusal.is_ok()
            && let Some((owed, receipt)) = waiting.receipts.poll(waker)
        {
            let reply = owed.reply(receipt.verdict, dialect);
            refusal = reply.map(|reply| waiting.replies.push_back((receipt.ticket, Some(reply))));
        }
        while let Some((ticket, reply)) = waiting
            .replies
            .pop_front_if(|(ticket, _)| waiting.watch.poll(store, *ticket, waker) || store.is_failing())
        {
            let Some(reply) = reply else { continue };
            waiting.subacks -= usize::from(matches!(reply, Reply::SubAck { .. }));
            match reply {
                _ if store.is_durable(ticket) => reply.write(dialect, ready),
                Reply::PubAck { id, .. } if dialect == Dialect::Mqtt5 => {
                    Reply::PubAck { id, reason: PubAckReason::QuotaExceeded }.write(dialect, ready);
                }
                // There is no way to say no, so the client is left to ask again.
                _ => {
                    return Err(Fault::new(
                        Code::QuotaExceeded,
                        "the store could not write what it asked for",
                    ));
                }
            }
        }
        if waiting.replies.is_empty() && waiting.receipts.is_empty() {
            self.0 = None;
        }
        refusal
    }
}

/// For CONNACK and DISCONNECT, which come before and after the outbox.
pub fn send_directly(reply: Reply, dialect: Dialect, sending: &mut Sending) {
    let mut packet = BytesMut::new();
    reply.write(dialect, &mut packet);
    sending.push(&packet);
}
