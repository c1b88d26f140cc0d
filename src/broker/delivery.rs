//! Giving messages to one session: straight to its outbox at QoS 0, through its queue otherwise.

use std::slice;

use smallvec::SmallVec;

use super::{
    bulk,
    link::{Link, why_unsent},
    mailbox::Mailbox,
    retained::{Kept, Retained},
    run::{Encodings, Run},
    session::{Named, Session, State},
};
use crate::{
    message::{Message, OwnedMessage, QoS, Subscription, Terms},
    metrics::Loss,
    store::{Change, SubscriptionRecord, Ticket},
};

/// How much of a replay is added each time that the reader has taken all it had.
const REPLAY_PORTION: usize = 64 << 10;

/// What a delivery needs besides the messages.
#[derive(Default)]
pub struct Parcel {
    /// The one kept copy of each message, which all its queues share; empty until one needs it.
    pub kept: SmallVec<[OwnedMessage; 16]>,
    /// They may be sent once this is durable.
    pub after: Ticket,
}

/// What became of a run, over all its receivers.
#[derive(Debug, Default, Clone, Copy)]
pub struct Outcome {
    /// A bit for each message that somebody took.
    pub(super) taken: u64,
    pub refused: Option<Loss>,
    /// Covers all that was stored for them.
    pub ticket: Ticket,
}

impl Session {
    /// `retained` is given if the session may be owed this path's retained message, which is older.
    #[inline]
    pub fn deliver(
        &self,
        state: &mut State,
        run: &mut Run<'_>,
        terms: Terms,
        parcel: &mut Parcel,
        retained: Option<&Retained>,
    ) -> Outcome {
        if terms.qos == QoS::AtMostOnce {
            let Some(link) = &state.link else { return Outcome::default() };
            if self.is_full(link) {
                return self.refuse(state, Loss::OutboxFull, run.messages.len());
            }
        }
        if let Some(retained) = retained.filter(|_| self.is_replaying()) {
            self.replay_early(state, retained, run.first());
        }
        if self.may_skip_queue(state, &terms, parcel.after) {
            self.send(state, run, terms, false);
            return Outcome::all_taken(Ticket::default());
        }
        let after = parcel.after;
        self.enqueue(state, parcel.keep(run.messages), &terms, after)
    }

    pub fn is_full(&self, link: &Link) -> bool {
        link.outbox.len() >= self.services.limits.max_outbox_size
    }

    /// Queues the messages for which there is room.
    pub fn enqueue(
        &self,
        state: &mut State,
        messages: &[OwnedMessage],
        terms: &Terms,
        after: Ticket,
    ) -> Outcome {
        let mut outcome = Outcome::default();
        for (place, message) in messages.iter().enumerate() {
            let room = |state: &mut State| self.mailbox(&mut state.mailbox).queue.check_room(message.size());
            // Until they are sent, those before it look like a backlog.
            let after_sending = |state: &mut State| {
                self.pump(state);
                room(state)
            };
            if let Err(loss) = room(state).or_else(|_| after_sending(state)) {
                outcome.merge(self.refuse(state, loss, 1));
                continue;
            }
            let ticket = self.mailbox(&mut state.mailbox).push(message.clone(), terms.clone(), after);
            outcome.merge(Outcome { taken: bit(place), refused: None, ticket });
        }
        Outcome { ticket: outcome.ticket.max(self.pump_and_spill(state)), ..outcome }
    }

    /// Moves what it can from the queue to the outbox.
    pub fn pump(&self, state: &mut State) {
        let State { link: Some(link), mailbox: Some(mailbox), losses, .. } = state else { return };
        let named = Named(&self.identity.client_id, Some(link.peer.address));
        let mut has_dropped = false;
        mailbox.pump(link, &self.identity, self.services, |loss| {
            has_dropped = true;
            losses.record(self.services, &named, loss, 1);
        });
        if has_dropped && self.is_replaying() {
            // The replay may have waited for these, and no acknowledgement will come for them.
            link.waker.wake_by_ref();
        }
    }

    /// Sends the next portion of the retained messages that it is owed.
    pub fn replay(&self, state: &mut State, retained: &Retained) {
        let mut replays = state.take_replays();
        let mut budget = REPLAY_PORTION;
        let encodings = &mut Encodings::default();
        while let Some(replay) = replays.first() {
            let is_done = replay.advance(retained, |kept, subscription| {
                let message = kept.message.view();
                let takes = budget > 0 && self.has_room_to_replay(state, &message, subscription);
                if takes {
                    budget = budget.saturating_sub(message.size());
                    self.send_retained(state, kept, subscription, encodings);
                }
                takes
            });
            if !is_done {
                break;
            }
            let record = SubscriptionRecord { subscription: replay.subscription, replaying: false };
            let filter = replay.filter.clone();
            replays.remove(&filter);
            self.store(|id| Change::Subscription(id, filter, Some(record)));
        }
        if let Some(link) = state.link.as_ref().filter(|link| budget == 0 && link.outbox.len() == 0) {
            // The whole portion was denied or expired, so no write will bring the connection back for more.
            link.waker.wake_by_ref();
        }
        self.set_replays(state, replays);
    }

    /// Returns the ticket that covers what went to disk.
    fn pump_and_spill(&self, state: &mut State) -> Ticket {
        self.pump(state);
        let queue = &mut self.mailbox(&mut state.mailbox).queue;
        if state.link.is_some() { queue.spill_excess() } else { queue.spill_all() }
    }

    /// Sends a path's retained message out of turn, as it must not follow `live`, which is newer.
    #[cold]
    fn replay_early(&self, state: &mut State, retained: &Retained, live: &Message<'_>) {
        let Some((slot, kept)) = retained.find(live.path) else { return };
        let owed = state.replays.as_mut().map_or_else(Vec::new, |replays| replays.claim(slot, kept));
        if live.retain {
            // It is the retained message itself.
            return;
        }
        for subscription in owed {
            self.send_retained(state, kept, &subscription, &mut Encodings::default());
        }
    }

    fn has_room_to_replay(&self, state: &State, message: &Message<'_>, subscription: &Subscription) -> bool {
        self.may_skip_queue(state, &Terms::of(message, [subscription]), Ticket::default())
            || state.has_open_window()
    }

    fn send_retained(
        &self,
        state: &mut State,
        kept: &Kept,
        subscription: &Subscription,
        encodings: &mut Encodings,
    ) {
        let message = kept.message.view();
        if message.has_expired() || !self.services.access.load().may_read(&self.identity, message.path) {
            return;
        }
        let terms = Terms { retain: true, ..Terms::of(&message, [subscription]) };
        if self.may_skip_queue(state, &terms, Ticket::default()) {
            let run = &mut Run::new(std::slice::from_ref(&message), encodings);
            run.payload = bulk::is_bulky(&message).then(|| bulk::payload_of(&kept.message, self.services));
            return self.send(state, run, terms, true);
        }
        if state.has_open_window() {
            // It leaves at once and shares its bytes with the retained copy, so no limit need stop it.
            self.mailbox(&mut state.mailbox).push(kept.message.clone(), terms, Ticket::default());
            self.pump_and_spill(state);
        } else {
            self.enqueue(state, slice::from_ref(&kept.message), &terms, Ticket::default());
        }
        let mailbox = self.mailbox(&mut state.mailbox);
        mailbox.in_order_until = mailbox.queue.next_position();
    }

    #[inline]
    fn may_skip_queue(&self, state: &State, terms: &Terms, after: Ticket) -> bool {
        let store = &self.services.store;
        let must_wait =
            || after != Ticket::default() || state.mailbox.as_deref().is_some_and(Mailbox::must_keep_order);
        terms.qos == QoS::AtMostOnce && state.link.is_some() && (!must_wait() || store.is_failing())
    }

    #[inline]
    fn send(&self, state: &mut State, run: &mut Run<'_>, terms: Terms, essential: bool) {
        let Some(link) = &mut state.link else { return };
        let sent = link.send_run(run, terms, essential, self.services);
        if sent < run.messages.len() {
            let unprintable =
                run.messages.iter().filter(|message| why_unsent(message) == Loss::Unprintable).count();
            self.lose(state, Loss::Unprintable, unprintable);
            self.lose(state, Loss::TooLarge, run.messages.len() - sent - unprintable);
        }
    }

    pub fn refuse(&self, state: &mut State, loss: Loss, messages: usize) -> Outcome {
        self.lose(state, loss, messages);
        Outcome { refused: Some(loss), ..Outcome::default() }
    }
}

impl Parcel {
    pub fn keep(&mut self, messages: &[Message<'_>]) -> &[OwnedMessage] {
        if self.kept.is_empty() {
            self.kept.extend(messages.iter().map(OwnedMessage::from));
        }
        &self.kept
    }

    pub fn keep_one(&mut self, message: &Message<'_>) -> OwnedMessage {
        self.keep(slice::from_ref(message))[0].clone()
    }
}

impl Outcome {
    /// The longest run whose messages it tells apart.
    pub const PLACES: usize = u64::BITS as usize;

    pub fn all_taken(ticket: Ticket) -> Self {
        Self { taken: u64::MAX, refused: None, ticket }
    }

    pub fn is_taken(&self) -> bool {
        self.taken != 0
    }

    pub fn is_taken_at(&self, place: usize) -> bool {
        self.taken & bit(place) != 0
    }

    #[inline]
    pub fn merge(&mut self, other: Self) {
        self.taken |= other.taken;
        self.refused = self.refused.or(other.refused);
        self.ticket = self.ticket.max(other.ticket);
    }
}

fn bit(place: usize) -> u64 {
    1 << place.min(Outcome::PLACES - 1)
}
