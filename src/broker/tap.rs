//! A tap: a subscription that gets its own copy of each message, at QoS 0, as every NATS one does.
//! It is a subscriber of its own in the routes, and ends with its session.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use parking_lot::Mutex;

use super::{
    client::Client,
    delivery::Outcome,
    routes::Receiver,
    run::{Encodings, Run},
    session::{Session, State},
    stages::{self, Unbound},
    subscribe::{Declined, subscriber_of},
};
use crate::{
    access::Access,
    message::Subscription,
    metrics::Loss,
    path::Filter,
    store::{OwnerId, SubscriptionRecord},
    wire::nats::{Recipient, Sid},
};

/// What a client asks of a tap, besides its filter.
pub struct TapRequest {
    pub recipient: Recipient,
    /// Whether it gets what its own client publishes.
    pub echoes: bool,
    /// Paths with fewer levels pass it by. This is how `a.>` differs from `a/#`.
    pub min_levels: usize,
}

/// One client's taps that have had all that they asked for. A publisher cannot change the routes, so
/// it leaves them here for [`Client::remove_spent_taps`].
#[derive(Clone, Default)]
pub struct SpentTaps(Arc<Mutex<Vec<Sid>>>);

pub struct Tap {
    pub session: Arc<Session>,
    pub request: TapRequest,
    pub is_shared: bool,
    /// It changes only while the session is locked.
    sent: AtomicUsize,
    limit: AtomicUsize,
    spent: SpentTaps,
}

impl Client {
    /// Adds a tap, unless the client has one with that id. No batch may be open.
    pub fn add_tap(
        &self,
        filter: Filter<'_>,
        request: TapRequest,
        spent: &SpentTaps,
    ) -> Result<(), Declined> {
        let Self { broker, session, .. } = self;
        if broker.services.access.load().refuses_filter(&session.identity, filter.pattern) {
            return Err(Declined::Denied);
        }
        if stages::is_binding(filter) {
            return Err(Unbound::NotMqtt.into());
        }
        let mut routes = broker.routes.write();
        let owner = subscriber_of(session, &mut *self.lock()?, &mut routes);
        if routes.tap(owner, &request.recipient.sid).is_some() {
            return Ok(());
        }
        if routes.load(owner) >= broker.services.limits.max_subscriptions {
            return Err(Declined::TooMany);
        }
        let tap = Tap {
            session: session.clone(),
            request,
            is_shared: filter.share.is_some(),
            sent: AtomicUsize::new(0),
            limit: AtomicUsize::new(usize::MAX),
            spent: spent.clone(),
        };
        let id = routes.add_tap(owner, tap);
        let record = SubscriptionRecord { subscription: Subscription::default(), replaying: false };
        broker.add_subscription(&mut routes, session, id, filter, record);
        routes.charge_tap(owner, id);
        Ok(())
    }

    /// Ends a tap once it has had `limit` messages in all, which may be now. No batch may be open.
    pub fn limit_tap(&self, sid: &[u8], limit: usize) {
        let mut routes = self.broker.routes.write();
        let Some(owner) = self.session.lock().subscriber else { return };
        match routes.tap(owner, sid) {
            Some(tap) if tap.room() > 0 && limit > tap.sent.load(Relaxed) => tap.limit.store(limit, Relaxed),
            _ => routes.remove_tap(owner, sid),
        }
    }

    /// No batch may be open.
    pub fn remove_spent_taps(&self, spent: &SpentTaps) {
        let sids = std::mem::take(&mut *spent.0.lock());
        for sid in sids {
            let mut routes = self.broker.routes.write();
            let Some(owner) = self.session.lock().subscriber else { return };
            // The id may have gone to a new tap since.
            if routes.tap(owner, &sid).is_some_and(|tap| tap.room() == 0) {
                routes.remove_tap(owner, &sid);
            }
        }
    }

    /// The id of one of the client's unshared taps that `path` matches. No batch may be open.
    pub fn find_tap(&self, path: &str) -> Option<Sid> {
        let routes = self.broker.routes.read();
        let mut found = None;
        routes.visit(path, |hits| {
            let own = hits.iter().find_map(|(id, _)| match routes.receiver(*id) {
                Receiver::Tap(tap) if tap.session.id == self.session.id && tap.wants(path) => Some(tap),
                _ => None,
            });
            found = found.or(own);
        });
        found.map(|tap| tap.request.recipient.sid.clone())
    }
}

impl Tap {
    /// Whether it takes a path that its filter matches.
    pub fn accepts(&self, access: &Access, path: &str, publisher: Option<OwnerId>) -> bool {
        (self.request.echoes || publisher != Some(self.session.id))
            && self.wants(path)
            && access.may_read(&self.session.identity, path)
    }

    /// How many more messages it takes.
    pub fn room(&self) -> usize {
        self.limit.load(Relaxed).saturating_sub(self.sent.load(Relaxed))
    }

    /// Sends as much of a run as it has room for. `state` is its session's.
    pub fn deliver(&self, state: &mut State, run: &mut Run<'_>) -> Outcome {
        let Self { session, request, .. } = self;
        let count = self.room().min(run.messages.len());
        let Some(link) = state.link.as_mut().filter(|_| count > 0) else { return Outcome::default() };
        if session.is_full(link) {
            return session.refuse(state, Loss::OutboxFull, count);
        }
        let mut send = |run: &mut Run<'_>| link.send_tapped(run, &request.recipient, session.services);
        let sent = if count == run.messages.len() {
            send(run)
        } else {
            send(&mut Run::new(&run.messages[..count], &mut Encodings::default()))
        };
        session.lose(state, Loss::TooLarge, count - sent);
        self.sent.store(self.sent.load(Relaxed) + sent, Relaxed);
        if self.room() == 0 {
            self.spent.0.lock().push(request.recipient.sid.clone());
        }
        Outcome::all_taken(Default::default())
    }

    fn wants(&self, path: &str) -> bool {
        let min_levels = self.request.min_levels;
        self.room() > 0 && (min_levels < 2 || path.split('/').nth(min_levels - 1).is_some())
    }
}
