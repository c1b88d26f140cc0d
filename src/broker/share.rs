//! A shared group: one member gets each message, and only a member that is there.

use std::{
    slice,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    task::Waker,
};

use parking_lot::Mutex;
use smallvec::smallvec;
use topic16_core::DenseMap;

use super::{
    backlog::{Backlog, BacklogState, Loan},
    delivery::{Outcome, Parcel},
    link::why_unsent,
    queue::Entry,
    run::{Encodings, Run},
    services::Services,
    session::{Session, SubscriberId},
    spread::spread,
    tap::Tap,
};
use crate::{
    access::Access,
    message::{Message, QoS, Subscription, Terms},
    metrics::Loss,
    store::{OwnerId, Queued, Ticket},
};

pub struct Share {
    pub backlog: Arc<Backlog>,
    pub members: DenseMap<SubscriberId, Member>,
    services: &'static Services,
    /// Whose turn it is.
    turn: AtomicUsize,
    /// How many members are taps.
    taps: usize,
    /// How many members are connected, if that has been counted since it last changed.
    attendance: Mutex<Option<usize>>,
}

pub struct Member {
    pub session: Arc<Session>,
    pub subscription: Subscription,
    pub tap: Option<Arc<Tap>>,
}

/// A member's answer when it is offered a message.
enum Answer {
    /// It now holds it, as a loan or as its own.
    Borrows,
    Takes,
    Busy,
    Away,
    Cannot(Loss),
}

impl Share {
    pub fn new(services: &'static Services, backlog: Arc<Backlog>) -> Self {
        Self {
            backlog,
            members: DenseMap::default(),
            services,
            turn: AtomicUsize::new(0),
            taps: 0,
            attendance: Mutex::default(),
        }
    }

    pub fn join(&mut self, id: SubscriberId, member: Member) {
        // Only a session can join twice.
        self.taps += usize::from(member.tap.is_some());
        self.members.insert(id, member);
        self.recount();
    }

    pub fn leave(&mut self, id: SubscriberId) {
        self.taps -= usize::from(self.members.remove(&id).is_some_and(|member| member.tap.is_some()));
        self.recount();
    }

    pub fn has_taps(&self) -> bool {
        self.taps > 0
    }

    /// The `NAME` of `$share/NAME/...`.
    pub fn name(&self) -> &str {
        self.backlog.filter.split('/').nth(1).unwrap_or_default()
    }

    pub fn has_reader(&self, access: &Access, path: &str, publisher: Option<OwnerId>) -> bool {
        self.members.entries().iter().any(|(_, member)| member.accepts(access, path, publisher))
    }

    /// How many members are connected.
    pub fn attendance(&self) -> usize {
        let connected =
            self.members.entries().iter().filter(|(_, member)| member.session.lock().link.is_some());
        *self.attendance.lock().get_or_insert_with(|| connected.count())
    }

    /// A member has come or gone. Its session is unlocked.
    pub fn recount(&self) {
        *self.attendance.lock() = None;
    }

    /// Takes a run for the group.
    pub fn deliver(
        &self,
        messages: &[Message<'_>],
        parcel: &mut Parcel,
        access: &Access,
        publisher: Option<OwnerId>,
    ) -> Outcome {
        let message = &messages[0];
        if message.qos == QoS::AtMostOnce {
            return spread(messages, self.members.len(), || self.in_turn(), &self.backlog, access, publisher);
        }
        let mut state = self.backlog.lock();
        let was_idle = state.queue.is_idle();
        let terms = Terms { qos: message.qos, ..Terms::of(message, []) };
        match state.queue.check_room(message.size()) {
            Ok(()) => {
                let queued = Queued { message: parcel.keep_one(message), terms, released: false };
                let ticket = state.queue.push(queued, parcel.after);
                // Otherwise the dealer waits already, and is woken when there is room.
                if was_idle {
                    self.deal(&mut state, access);
                }
                Outcome::all_taken(ticket.max(state.queue.spill_excess()))
            }
            Err(loss) => {
                self.backlog.lose(&mut state, loss, 1);
                Outcome { refused: Some(loss), ..Outcome::default() }
            }
        }
    }

    /// Hands waiting messages to members until none has room.
    pub fn deal(&self, state: &mut BacklogState, access: &Access) {
        // Until the dealer has first run it has no waker, and that run deals all.
        let Some(dealer) = self.backlog.dealer.get() else { return };
        while let Some(entry) = state.queue.front(dealer).cloned() {
            // A QoS 2 message changes queues, and must be in exactly one after a crash.
            let _hold = (entry.queued.terms.qos == QoS::ExactlyOnce).then(|| self.services.store.hold());
            let answer = self.find_taker(&entry, dealer, access);
            if matches!(answer, Answer::Busy | Answer::Away) {
                return;
            }
            state.queue.pop();
            match answer {
                Answer::Borrows => state.lent += 1,
                _ => state.queue.settle(entry),
            }
            if let Answer::Cannot(loss) = answer {
                self.backlog.lose(state, loss, 1);
            }
        }
    }

    fn find_taker(&self, entry: &Entry, dealer: &Waker, access: &Access) -> Answer {
        let message = entry.queued.message.view();
        if message.has_expired() {
            return Answer::Cannot(Loss::Expired);
        }
        let (mut is_any_busy, mut away, mut obstacle) = (false, None, None);
        for member in self.in_turn() {
            let may_read = member.accepts(access, message.path, None);
            match if may_read { self.offer(member, entry, dealer) } else { Answer::Cannot(Loss::Denied) } {
                Answer::Busy => is_any_busy = true,
                Answer::Away => away = Some(member),
                Answer::Cannot(loss) => obstacle = Some(loss),
                taken => return taken,
            }
        }
        match (away, obstacle) {
            _ if is_any_busy => Answer::Busy,
            (None, Some(loss)) => Answer::Cannot(loss),
            // Only an absent member can have it, and it must not hold up what the others can have.
            (Some(Member { session, subscription, tap: None }), Some(_)) => {
                let terms = Terms::of(&message, [subscription]);
                session.enqueue(
                    &mut session.lock(),
                    slice::from_ref(&entry.queued.message),
                    &terms,
                    Ticket::default(),
                );
                Answer::Takes
            }
            _ => Answer::Away,
        }
    }

    fn offer(&self, Member { session, subscription, tap }: &Member, entry: &Entry, dealer: &Waker) -> Answer {
        let mut guard = session.lock();
        let state = &mut *guard;
        let message = entry.queued.message.view();
        let terms = Terms::of(&message, [subscription]);
        let mailbox = session.mailbox(&mut state.mailbox);
        let has_room = |link: &_| match terms.qos {
            QoS::AtMostOnce => !session.is_full(link),
            QoS::AtLeastOnce => mailbox.has_room(link),
            QoS::ExactlyOnce => mailbox.has_room(link) && mailbox.queue.check_room(message.size()).is_ok(),
        };
        let is_away = state.link.is_none();
        let Some(link) = state.link.as_mut().filter(|link| has_room(link)) else {
            if !mailbox.dealers.iter().any(|waiting| waiting.will_wake(dealer)) {
                mailbox.dealers.push(dealer.clone());
            }
            return if is_away { Answer::Away } else { Answer::Busy };
        };
        if let Some(tap) = tap {
            let outcome =
                tap.deliver(state, &mut Run::new(slice::from_ref(&message), &mut Encodings::default()));
            return if outcome.is_taken() { Answer::Takes } else { Answer::Away };
        }
        if terms.qos != QoS::AtLeastOnce {
            // [MQTT-4.8.2-4]: once a member may have a QoS 2 message, no other can get it.
            let parcel =
                &mut Parcel { kept: smallvec![entry.queued.message.clone()], after: Ticket::default() };
            let encodings = &mut Encodings::default();
            session.deliver(state, &mut Run::new(slice::from_ref(&message), encodings), terms, parcel, None);
            return Answer::Takes;
        }
        if mailbox.borrow(
            Loan { backlog: self.backlog.clone(), entry: entry.clone() },
            terms,
            link,
            self.services,
        ) {
            self.services.counters.delivered.add(1);
            Answer::Borrows
        } else {
            Answer::Cannot(why_unsent(&message))
        }
    }

    /// Every member once. The next call starts after the last one that was looked at.
    fn in_turn(&self) -> impl Iterator<Item = &Member> {
        let members = self.members.entries();
        let first = self.turn.load(Relaxed);
        (first..first + members.len()).map(move |turn| {
            self.turn.store((turn + 1) % members.len(), Relaxed);
            &members[turn % members.len()].1
        })
    }
}

impl Member {
    pub fn accepts(&self, access: &Access, path: &str, publisher: Option<OwnerId>) -> bool {
        match &self.tap {
            Some(tap) => tap.accepts(access, path, publisher),
            None => access.may_read(&self.session.identity, path),
        }
    }
}
