//! The one way in for every message, whatever its source.

mod across;
mod fan_out;
mod keeping;

use std::{slice, sync::Arc};

use arc_swap::Guard;
use parking_lot::RwLockReadGuard;
use smallvec::SmallVec;

use super::{
    Broker, Origin,
    delivery::{Outcome, Parcel},
    receipt::{Receipt, Verdict},
    route::Route,
    routes::Routes,
    run::Encodings,
    session::Session,
    stages::{Detour, Promise, Reach, Way},
};
use crate::{
    access::Access,
    message::{Message, QoS},
    metrics::Loss,
    path::{self, PathError},
    store::{OwnerId, Ticket},
};

/// A run is passed on when it reaches this size.
const RUN_SIZE: usize = 128 << 10;

/// What one publisher sends in one go, usually one read.
///
/// It locks the routes once, looks a path up only when that changes, and gathers plain
/// messages for the same receivers into a run, for which each receiver is locked once.
pub struct Batch<'a> {
    broker: &'static Broker,
    /// `None` is the broker itself, or another node.
    publisher: Option<&'a Arc<Session>>,
    view: Option<View>,
    /// The path that `route` is for; empty if there is none.
    path: &'a str,
    route: Route,
    /// Room to work out the next route in, while the run still needs this one.
    next_route: Route,
    run: Vec<Message<'a>>,
    run_size: usize,
    /// What became of each QoS 1 run, and its length, until [`Self::receipts`] is called.
    outcomes: SmallVec<[(Outcome, usize); 2]>,
    encodings: Encodings,
    received: usize,
    /// Whether the latest run found none of its receivers there.
    is_unheard: bool,
    way: Way,
    detour: Detour<'a>,
    /// Whom its messages are for, and in which group, if they have passed their stages.
    arriving: Option<(Reach, &'a str)>,
    /// Set if its messages were published on another node.
    origin: Option<&'a Origin>,
}

struct View {
    routes: RwLockReadGuard<'static, Routes>,
    access: Guard<Arc<Access>>,
    publisher: Option<OwnerId>,
}

impl<'a> Batch<'a> {
    /// The most messages to [`Self::gather`] between two calls for their receipts.
    pub const MAX_GATHERED: usize = Outcome::PLACES;

    pub(super) fn new(broker: &'static Broker, publisher: Option<&'a Arc<Session>>) -> Self {
        let (route, run, encodings, detour) = Default::default();
        Self {
            broker,
            publisher,
            view: None,
            path: "",
            route,
            next_route: Route::default(),
            run,
            run_size: 0,
            outcomes: SmallVec::new(),
            encodings,
            received: 0,
            is_unheard: false,
            way: Way::Straight,
            detour,
            arriving: None,
            origin: None,
        }
    }

    /// For messages that have passed their stages.
    pub(super) fn arriving(
        broker: &'static Broker,
        publisher: &'a Arc<Session>,
        reach: Reach,
        to: &'a str,
    ) -> Self {
        let mut batch = Self::new(broker, Some(publisher));
        batch.arriving = Some((reach, to));
        batch
    }

    /// The path of the last message, or nothing.
    #[inline]
    pub fn path(&self) -> &'a str {
        self.path
    }

    /// Publishes a message. Subscribers get it once `after` is durable.
    #[inline]
    pub fn publish(&mut self, message: Message<'a>, after: Ticket) -> Result<Receipt, PathError> {
        self.face(message.path)?;
        if self.way != Way::Straight {
            return Ok(self.divert(message, None));
        }
        self.received += 1;
        if self.route.is_withheld {
            self.lose(Loss::Denied);
            if !self.route.is_allowed {
                return Ok(Verdict::Denied.into());
            }
        }
        if message.qos != QoS::AtMostOnce || message.retain {
            return Ok(self.publish_alone(message, after));
        }
        if self.route.hits().is_empty() && self.broker.mesh().is_none() {
            return Ok(Verdict::NoReceivers.into());
        }
        self.join_run(message);
        Ok(Verdict::Taken.into())
    }

    /// Publishes a QoS 1 message if it can join a run, and returns whether it did.
    #[inline]
    pub fn gather(&mut self, message: Message<'a>) -> Result<bool, PathError> {
        self.face(message.path)?;
        let joins = self.way == Way::Straight
            && self.route.is_plain()
            && !message.retain
            && self.broker.services.can_store(self.run_size + message.size());
        if joins {
            self.received += 1;
            self.join_run(message);
        }
        Ok(joins)
    }

    /// Delivers what is gathered. Returns a receipt for each message that [`Self::gather`] has taken
    /// since the last call.
    pub fn receipts(&mut self) -> impl Iterator<Item = Receipt> + use<> {
        self.flush();
        let outcomes = std::mem::take(&mut self.outcomes).into_iter();
        outcomes.flat_map(|(outcome, messages)| (0..messages).map(move |place| Receipt::of(outcome, place)))
    }

    /// Delivers what is gathered and unlocks the routes, as it must before they can be changed.
    pub fn pause(&mut self) {
        self.flush();
        (self.view, self.path) = (None, "");
        if let Some(publisher) = self.publisher {
            self.detour.finish(self.broker, publisher);
        }
    }

    /// The promise that goes with the last verdict, if that was `Travelling`.
    pub fn take_promise(&mut self) -> Option<Promise> {
        self.detour.promise.take()
    }

    pub(super) fn has_stages(&mut self, path: &'a str) -> Result<bool, PathError> {
        self.face(path).map(|()| self.way == Way::Stages)
    }

    /// Follows [`Self::has_stages`]. The identifier is held from the end of the chain on.
    pub(super) fn publish_once_through_stages(&mut self, message: Message<'a>, id: u16) -> Receipt {
        self.divert(message, Some(id))
    }

    /// Delivers what is gathered. Returns whether, since the last call, a run was delivered and the
    /// latest found nobody there.
    pub fn went_unheard(&mut self) -> bool {
        self.flush();
        std::mem::take(&mut self.is_unheard)
    }

    /// Counts a message that was refused before it came here.
    pub fn lose(&self, loss: Loss) {
        if let Some(publisher) = self.publisher {
            publisher.lose(&mut publisher.lock(), loss, 1);
        } else if let (Some(origin), Some(mesh)) = (self.origin, self.broker.mesh()) {
            mesh.note_loss(origin.node, loss, 1);
        }
    }

    #[inline]
    fn face(&mut self, path: &'a str) -> Result<(), PathError> {
        let is_faced = !self.path.is_empty() && (std::ptr::eq(path, self.path) || path == self.path);
        if is_faced { Ok(()) } else { self.turn_to(path) }
    }

    fn turn_to(&mut self, path: &'a str) -> Result<(), PathError> {
        let Broker { services, routes, .. } = self.broker;
        path::check(path, services.limits.max_topic_depth)?;
        let view = self.view.get_or_insert_with(|| View {
            routes: routes.read(),
            access: services.access.load(),
            publisher: self.publisher.map(|own| own.id),
        });
        self.next_route.resolve(&view.routes, &view.access, self.publisher.map(Arc::as_ref), path);
        if let (Some(publisher), None) = (self.publisher, self.arriving) {
            self.way = self.detour.turn_to(path, &self.next_route, &view.routes.bindings, publisher);
        }
        if !self.next_route.continues(&self.route) {
            self.flush();
        }
        std::mem::swap(&mut self.route, &mut self.next_route);
        self.path = path;
        Ok(())
    }

    #[inline(never)]
    fn divert(&mut self, message: Message<'a>, once: Option<u16>) -> Receipt {
        self.received += 1;
        let verdict = match self.way {
            Way::Stages => self.detour.depart(message, once),
            Way::Answer => self.detour.answer(message),
            Way::Closed | Way::Straight => {
                self.lose(Loss::Denied);
                Verdict::Denied
            }
        };
        // Some of a broadcast may have no stage to pass, and what follows must not overtake that.
        if self.detour.is_full() || self.route.is_broadcast {
            self.pause();
        }
        verdict.into()
    }

    #[inline]
    fn join_run(&mut self, message: Message<'a>) {
        if self.run.last().is_some_and(|last| last.qos != message.qos) {
            self.flush();
        }
        self.run_size += message.size();
        self.run.push(message);
        if self.run_size >= RUN_SIZE {
            self.flush_full();
        }
    }

    #[inline]
    fn flush(&mut self) {
        if !self.run.is_empty() {
            let mut run = std::mem::take(&mut self.run);
            let outcome = self.deliver(&run, &mut Parcel::default(), None);
            self.is_unheard = !outcome.is_taken() && outcome.refused.is_none();
            if run[0].qos > QoS::AtMostOnce {
                self.outcomes.push((outcome, run.len()));
            }
            run.clear();
            (self.run, self.run_size) = (run, 0);
        }
    }

    /// A message that fills a run by itself goes alone, so that all receivers can share its payload.
    #[inline(never)]
    fn flush_full(&mut self) {
        let long = self.run.pop_if(|last| last.size() >= RUN_SIZE);
        self.flush();
        self.run.extend(long);
        self.flush();
    }

    fn publish_alone(&mut self, mut message: Message<'a>, after: Ticket) -> Receipt {
        self.flush();
        if message.retain && self.route.is_broadcast {
            self.warn_of_retained_broadcast();
            message.retain = false;
        }
        // Held throughout, so that subscribers see a path's values in the order in which they were retained.
        let mut retained = message.retain.then(|| self.broker.retained.write());
        if retained.as_ref().is_some_and(|retained| !self.weigh_retained(retained, &mut message)) {
            return Verdict::NoReceivers.into();
        }
        let mut refusal = retained
            .as_ref()
            .filter(|_| message.retain)
            .and_then(|retained| self.check_retained_room(retained, &message).err());
        if message.qos > QoS::AtMostOnce && self.lacks_disk(&message) {
            refusal = Some(Loss::StoreFull);
        }
        if let Some(loss) = refusal {
            self.lose(loss);
            if message.qos > QoS::AtMostOnce {
                return Verdict::Unstored(loss).into();
            }
        }
        let mut parcel = Parcel { after, ..Parcel::default() };
        let mut outcome = Outcome::default();
        if let (Some(retained), None, true) = (&mut retained, refusal, message.retain) {
            outcome = Outcome::all_taken(self.retain(retained, &message, &mut parcel));
        }
        outcome.merge(self.deliver(slice::from_ref(&message), &mut parcel, retained.as_deref()));
        Receipt::of(Outcome { ticket: outcome.ticket.max(after), ..outcome }, 0)
    }
}

impl Drop for Batch<'_> {
    fn drop(&mut self) {
        self.pause();
        if self.publisher.is_some() && self.arriving.is_none() {
            self.broker.services.counters.received.add(self.received);
        }
    }
}
