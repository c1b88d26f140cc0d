//! Subscribing and unsubscribing.

use std::{future::poll_fn, sync::Arc, task::Poll};

use super::{
    Broker,
    backlog::Backlog,
    client::Client,
    link::Eviction,
    replay::Replay,
    routes::{Receiver, Routes},
    session::{Session, State, SubscriberId},
    share::Share,
    stages::Unbound,
};
use crate::{
    message::Subscription,
    path::Filter,
    store::{Change, SubscriptionRecord, Ticket},
    wire::mqtt::RetainHandling,
};

/// Why a subscription is not made.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Declined {
    #[error("the ACL denies it")]
    Denied,
    #[error("the client is at limits.max_subscriptions")]
    TooMany,
    #[error("the store cannot be written")]
    StoreFailing,
    #[error(transparent)]
    Unbound(#[from] Unbound),
    #[error(transparent)]
    Evicted(#[from] Eviction),
}

impl Client {
    /// Adds or replaces a subscription. It is stored once the ticket is durable. No batch may be open.
    pub fn subscribe(
        &self,
        filter: Filter<'_>,
        subscription: Subscription,
        retained: RetainHandling,
    ) -> Result<Ticket, Declined> {
        let Self { broker, session, .. } = self;
        if broker.services.access.load().refuses_filter(&session.identity, filter.pattern) {
            return Err(Declined::Denied);
        }
        let mut routes = broker.routes.write();
        let id = subscriber_of(session, &mut *self.lock()?, &mut routes);
        routes.bindings.check(session, filter, &broker.services.access.load())?;
        let before = routes.subscription(id, filter.text);
        if before.is_none() && routes.load(id) >= broker.services.limits.max_subscriptions {
            return Err(Declined::TooMany);
        }
        let is_store_failing = session.durable && self.store().is_failing();
        if is_store_failing && before != Some(subscription) {
            return Err(Declined::StoreFailing);
        }
        let wants_retained =
            retained == RetainHandling::Always || (retained == RetainHandling::IfNew && before.is_none());
        let record = SubscriptionRecord { subscription, replaying: wants_retained };
        let record = broker.add_subscription(&mut routes, session, id, filter, record);
        let ticket = session.store(|owner| Change::Subscription(owner, filter.text.into(), Some(record)));
        // A client that repeats what is stored keeps its QoS 0 flowing while the disk is full.
        Ok(if is_store_failing { Ticket::default() } else { ticket })
    }

    /// Returns the ticket that covers it, if there was such a subscription. No batch may be open.
    pub fn unsubscribe(&self, filter: &str) -> Result<Option<Ticket>, Eviction> {
        let mut routes = self.broker.routes.write();
        let subscriber = self.lock()?.subscriber;
        if !subscriber.is_some_and(|id| routes.unsubscribe(id, filter)) {
            return Ok(None);
        }
        routes.bindings.unbind(&self.session, filter);
        let mut state = self.session.lock();
        let mut replays = state.take_replays();
        replays.remove(filter);
        self.session.set_replays(&mut state, replays);
        Ok(Some(self.session.store(|owner| Change::Subscription(owner, filter.into(), None))))
    }
}

impl Broker {
    /// Starts a replay if the record asks for one. Returns the record as it then stands.
    pub(super) fn add_subscription(
        &'static self,
        routes: &mut Routes,
        session: &Arc<Session>,
        id: SubscriberId,
        filter: Filter<'_>,
        SubscriptionRecord { subscription, replaying }: SubscriptionRecord,
    ) -> SubscriptionRecord {
        if filter.share.is_some() && routes.share(filter.text).is_none() {
            self.add_share(routes, filter, Backlog::new(self.services, filter.text));
        }
        routes.subscribe(id, filter, subscription);
        routes.bindings.bind(session, filter.text);
        if let Some(share) = filter.share.and_then(|_| routes.share(filter.text)) {
            if session.durable {
                share.backlog.make_durable();
            }
            share.backlog.wake_dealer();
            // Section 4.8.2: a shared subscription gets no retained messages.
            return SubscriptionRecord { subscription, replaying: false };
        }
        let replay =
            replaying.then(|| Replay::start(&self.retained.read(), filter.text, subscription)).flatten();
        if replay.is_none() && !session.is_replaying() {
            return SubscriptionRecord { subscription, replaying: false };
        }
        let mut state = session.lock();
        let mut replays = state.take_replays();
        // Subscribing again starts a replay afresh, or lets the one under way go on, on the new terms.
        let replay = replay.or(replays.remove(filter.text));
        let replaying = replay.is_some();
        if let Some(mut replay) = replay {
            replay.subscription = subscription;
            replays.push(replay);
        }
        session.set_replays(&mut state, replays);
        SubscriptionRecord { subscription, replaying }
    }

    /// Starts a shared group, with the task that deals whatever cannot be handed out as it comes.
    pub(super) fn add_share(&'static self, routes: &mut Routes, filter: Filter<'_>, backlog: Arc<Backlog>) {
        routes.add_share(filter, Share::new(self.services, backlog.clone()));
        tokio::spawn(poll_fn(move |cx| {
            backlog.dealer.get_or_init(|| cx.waker().clone());
            let routes = self.routes.read();
            let mut state = backlog.lock();
            let Some(share) = routes.share(&backlog.filter).filter(|_| !state.is_closed) else {
                return Poll::Ready(());
            };
            share.deal(&mut state, &self.services.access.load());
            Poll::Pending
        }));
    }
}

/// A session gets its place in the routes with its first subscription.
pub fn subscriber_of(session: &Arc<Session>, state: &mut State, routes: &mut Routes) -> SubscriberId {
    *state.subscriber.get_or_insert_with(|| routes.add_subscriber(Receiver::Session(session.clone())))
}
