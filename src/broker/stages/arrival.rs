//! The end of a journey: publishing the message, and telling its publisher.

use std::sync::Arc;

use super::{Promise, Stages, Traveller, journey::Journey, promise::merge};
use crate::{
    broker::{Batch, Broker, Receipt, Verdict, session::Session},
    metrics::Loss,
    store::{Change, Ticket},
};

pub(super) struct End {
    traveller: Traveller,
    /// What its publisher is told, if it did not pass every stage.
    stopped: Option<Verdict>,
}

impl End {
    pub fn arrived(traveller: Traveller) -> Self {
        Self { traveller, stopped: None }
    }

    pub fn stopped(traveller: Traveller, verdict: Verdict) -> Self {
        Self { traveller, stopped: Some(verdict) }
    }

    fn once(&self) -> Option<(&Promise, u16)> {
        self.traveller.promise.as_ref().and_then(|promise| Some((promise, promise.once()?)))
    }

    fn shares_batch_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.traveller.journey.plan, &other.traveller.journey.plan)
            && self.once().or(other.once()).is_none()
    }
}

impl Stages {
    /// Whether a message should set out. If not, it is a QoS 2 message sent again, and shares the
    /// fate of the first.
    pub(super) fn is_first_try(&mut self, session: &Session, promise: &Promise) -> bool {
        let Some(id) = promise.once() else { return true };
        if let Some(first) = self.once.get(&(session.id, id)) {
            first.add_follower(promise.clone());
        } else if session.lock().mailbox.as_ref().is_some_and(|mailbox| mailbox.unreleased.contains(&id)) {
            promise.keep(Receipt { verdict: Verdict::Taken, ticket: session.services.store.latest() });
        } else {
            self.once.insert((session.id, id), promise.clone());
            return true;
        }
        false
    }
}

impl Broker {
    /// Calls off the QoS 2 messages of a session that leaves for another node. None is acknowledged,
    /// so its client sends them again there, where nothing would know them for repeats.
    #[cfg(feature = "mesh")]
    pub(in crate::broker) fn call_off_journeys(&self, session: &Session) {
        self.stages.lock().once.retain(|(owner, _), _| *owner != session.id);
    }

    /// The routes are unlocked.
    pub(super) fn end_journeys(&'static self, stages: &mut Stages, ends: &[End]) {
        for ends in ends.chunk_by(End::shares_batch_with) {
            let End { traveller: Traveller { journey, session, .. }, stopped } = &ends[0];
            if let Some((promise, id)) = ends[0].once() {
                if !stages.once.get(&(session.id, id)).is_some_and(|first| first.is(promise)) {
                    // It was called off.
                    continue;
                }
                if stopped.is_none() {
                    promise.gather(journey.clone());
                }
                let so_far = stopped.unwrap_or(Verdict::NoReceivers).into();
                if let Some((so_far, gathered)) = promise.end_journey(so_far) {
                    stages.once.remove(&(session.id, id));
                    promise.keep(self.arrive_once(session, id, so_far, &gathered));
                }
                continue;
            }
            let mut batch = Batch::arriving(self, session, journey.plan.reach, &journey.plan.to);
            for End { traveller: Traveller { journey, promise, .. }, stopped } in ends {
                let receipt =
                    stopped.map_or_else(|| arrive(&mut batch, journey, Ticket::default()), Receipt::from);
                if let Some(promise) = promise
                    && let Some((receipt, _)) = promise.end_journey(receipt)
                {
                    promise.keep(receipt);
                }
            }
        }
    }

    /// Only now is a QoS 2 identifier held, in the same commit as all that is stored of its message.
    /// So after a crash the client's second try is either the first to count, or known for a repeat.
    fn arrive_once(
        &'static self,
        session: &Arc<Session>,
        id: u16,
        so_far: Receipt,
        journeys: &[Journey],
    ) -> Receipt {
        let store = &self.services.store;
        let is_success = |receipt: Receipt| matches!(receipt.verdict, Verdict::Taken | Verdict::NoReceivers);
        if !is_success(so_far) {
            return so_far;
        }
        if session.durable && store.is_failing() {
            session.lose(&mut session.lock(), Loss::StoreFull, 1);
            return Verdict::Unstored(Loss::StoreFull).into();
        }
        let _hold = store.hold();
        let after = set_unreleased(session, id, true);
        let (mut receipt, mut is_taken) = (Receipt { ticket: after, ..so_far }, false);
        for journey in journeys {
            let mut batch = Batch::arriving(self, session, journey.plan.reach, &journey.plan.to);
            let part = arrive(&mut batch, journey, after);
            is_taken |= part.verdict == Verdict::Taken;
            receipt = merge(receipt, part);
        }
        if is_taken {
            // A refusal would invite a second copy.
            receipt.verdict = Verdict::Taken;
        } else if !is_success(receipt) {
            set_unreleased(session, id, false);
        }
        receipt
    }
}

fn arrive<'a>(batch: &mut Batch<'a>, journey: &'a Journey, after: Ticket) -> Receipt {
    let message = journey.message.view();
    if message.has_expired() {
        batch.lose(Loss::Expired);
        return Verdict::NoReceivers.into();
    }
    // The path was checked when it set out.
    batch.publish(message, after).unwrap_or(Verdict::Denied.into())
}

fn set_unreleased(session: &Session, id: u16, is_held: bool) -> Ticket {
    let mut state = session.lock();
    if state.has_ended {
        return Ticket::default();
    }
    let unreleased = &mut session.mailbox(&mut state.mailbox).unreleased;
    if is_held {
        unreleased.insert(id);
    } else {
        unreleased.remove(&id);
    }
    session.store(|owner| Change::Unreleased(owner, id, is_held))
}
