//! A connection's hold on its session: all that a protocol can do once a client is admitted.

use std::{sync::Arc, task::Waker};

use parking_lot::MutexGuard;

use super::{
    Broker,
    link::Eviction,
    mailbox::{Ack, Release},
    outbox::Sending,
    publish::Batch,
    receipt::{Receipt, Verdict},
    session::{Session, State},
    subscribe::subscriber_of,
};
use crate::{
    access::Identity,
    message::Message,
    metrics::Loss,
    path::PathError,
    store::{Change, Store, Ticket},
};

/// A client that leaves this much in replies unread is not read from either.
const UNREAD_REPLIES: usize = 32 << 20;

pub struct Client {
    pub(super) broker: &'static Broker,
    pub(super) session: Arc<Session>,
    pub(super) epoch: u32,
}

/// Whether a client reads what it is sent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pace {
    KeepsUp,
    IgnoresReplies,
}

/// Why a QoS 2 message ends the connection.
#[derive(Debug)]
pub enum Unpublished {
    Path(PathError),
    Evicted(Eviction),
    TooManyUnreleased,
}

impl Client {
    pub fn identity(&self) -> &Identity {
        &self.session.identity
    }

    pub fn broker(&self) -> &'static Broker {
        self.broker
    }

    pub fn store(&self) -> &'static Store {
        &self.broker.services.store
    }

    pub fn holds_stage(&self) -> bool {
        self.session.role.holds_stage()
    }

    pub fn batch(&self) -> Batch<'_> {
        Batch::new(self.broker, Some(&self.session))
    }

    /// Publishes a QoS 2 message unless `id` is still held from an earlier try. The identifier and the
    /// message reach the disk in one commit, so that a crash neither loses nor doubles it.
    pub fn publish_once<'a>(
        &self,
        batch: &mut Batch<'a>,
        id: u16,
        message: Message<'a>,
        limit: usize,
    ) -> Result<Receipt, Unpublished> {
        let session = &self.session;
        let has_stages = batch.has_stages(message.path).map_err(Unpublished::Path)?;
        let _hold = self.store().hold();
        let mut state = self.lock().map_err(Unpublished::Evicted)?;
        let unreleased = &mut session.mailbox(&mut state.mailbox).unreleased;
        if unreleased.contains(&id) {
            return Ok(Receipt { verdict: Verdict::Taken, ticket: self.store().latest() });
        }
        if unreleased.len() >= limit {
            return Err(Unpublished::TooManyUnreleased);
        }
        if session.durable && self.store().is_failing() {
            session.lose(&mut state, Loss::StoreFull, 1);
            return Ok(Verdict::Unstored(Loss::StoreFull).into());
        }
        if has_stages {
            drop(state);
            return Ok(batch.publish_once_through_stages(message, id));
        }
        unreleased.insert(id);
        let after = session.store(|owner| Change::Unreleased(owner, id, true));
        drop(state);

        let receipt = batch.publish(message, after);
        if !receipt.is_ok_and(|receipt| matches!(receipt.verdict, Verdict::Taken | Verdict::NoReceivers)) {
            // After a refusal the client uses the identifier again without releasing it [MQTT-4.3.3-9].
            self.release_inbound(id).map_err(Unpublished::Evicted)?;
        }
        receipt.map_err(Unpublished::Path)
    }

    /// PUBREL. Returns whether the identifier was held, and the ticket that PUBCOMP waits for.
    pub fn release_inbound(&self, id: u16) -> Result<(bool, Ticket), Eviction> {
        let mut state = self.lock()?;
        let was_held = state.mailbox.as_mut().is_some_and(|mailbox| mailbox.unreleased.remove(&id));
        Ok((was_held, self.session.store(|owner| Change::Unreleased(owner, id, false))))
    }

    /// PUBREC.
    pub fn release_outbound(&self, id: u16) -> Result<Release, Eviction> {
        Ok(self.lock()?.mailbox.as_mut().map_or(Release::Unknown, |mailbox| mailbox.release(id)))
    }

    pub fn acknowledge(&self, ids: &[u16], ack: Ack) -> Result<(), Eviction> {
        let mut state = self.lock()?;
        let loans: Vec<_> = ids.iter().filter_map(|&id| state.mailbox.as_mut()?.land(id, ack)).collect();
        drop(state);
        loans.into_iter().for_each(|loan| loan.settle());
        Ok(())
    }

    /// Puts control packets in the outbox, behind all that is there.
    pub fn reply(&self, packets: &[u8]) {
        if !packets.is_empty()
            && let Ok(mut state) = self.lock()
            && let Some(link) = &mut state.link
        {
            link.send_control(packets);
        }
    }

    /// Sends the next portion of any retained messages that are owed. Call it when `Sending` is empty.
    #[inline]
    pub fn replay(&self) {
        if self.session.is_replaying() {
            let retained = self.broker.retained.read();
            if let Ok(mut state) = self.lock() {
                self.session.replay(&mut state, &retained);
            }
        }
    }

    /// Fills `sending` up to a portion. If it stays empty, `waker` is woken when there is more.
    pub fn take_output(&self, sending: &mut Sending, waker: &Waker) -> Result<Pace, Eviction> {
        let mut guard = self.lock()?;
        let state = &mut *guard;
        if let Some(link) = &mut state.link {
            link.alert = true;
            link.waker.clone_from(waker);
        }
        self.session.pump(state);
        let link = state.link.as_mut().ok_or(Eviction::TakenOver)?;
        if let Some(eviction) = link.eviction {
            return Err(eviction);
        }
        link.outbox.hand_over(sending);
        (link.sending, link.alert) = (sending.size(), !sending.is_empty());
        if let Some(mailbox) = &mut state.mailbox {
            mailbox.queue.shrink();
            if mailbox.has_room(link) {
                mailbox.dealers.drain(..).for_each(|dealer| dealer.wake());
            }
        }
        let unread = link.outbox.control_len();
        if unread > 0 && state.subscriber.is_none() {
            drop(guard);
            self.expose_to_shedding()?;
        }
        Ok(if unread < UNREAD_REPLIES { Pace::KeepsUp } else { Pace::IgnoresReplies })
    }

    /// Counts QoS 0 messages that the connection had taken and could not write.
    pub fn lose_unsent(&self, messages: usize) {
        if messages > 0 {
            self.session.lose(&mut self.session.lock(), Loss::Disconnected, messages);
        }
    }

    /// Shedding finds outboxes through the routes. Were this one not there, others would pay for it.
    #[cold]
    fn expose_to_shedding(&self) -> Result<(), Eviction> {
        let mut routes = self.broker.routes.write();
        subscriber_of(&self.session, &mut *self.lock()?, &mut routes);
        Ok(())
    }

    /// Locks the session, if it is still this connection's.
    #[inline]
    pub(super) fn lock(&self) -> Result<MutexGuard<'_, State>, Eviction> {
        let state = self.session.lock();
        if state.epoch == self.epoch && state.link.is_some() { Ok(state) } else { Err(Eviction::TakenOver) }
    }
}
