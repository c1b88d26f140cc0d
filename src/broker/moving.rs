//! A session that leaves for another node, or arrives from one.
//!
//! While it moves, both nodes hold its subscriptions. Each hears a given node's messages only on its
//! own side of a cut, so that a message is queued on exactly one of them.

use std::{future::poll_fn, ops::Range, sync::Arc, task::Poll};

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::{
    Broker,
    mailbox::Mailbox,
    member::Places,
    mesh::{NodeId, Tenure},
    queue::Queue,
    registry::Registry,
    session::Session,
    subscribe::subscriber_of,
};
use crate::{
    access::Identity,
    clock::Timestamp,
    message::Terms,
    path::Filter,
    store::{Change, Page, QueueSummary, Queued, SubscriptionRecord, Ticket},
};

/// Positions left free in an arriving session's queue, for what it is sent before the cut.
const GAP: u64 = 1 << 31;

/// All of a session but its queue.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Belongings {
    expiry: u32,
    subscriptions: Vec<(CompactString, SubscriptionRecord)>,
    unreleased: Vec<u16>,
    sent_until: u64,
    next_position: u64,
}

/// A session on the move, at either end. Dropping it makes the session hear every node again.
pub struct Transit {
    broker: &'static Broker,
    session: Arc<Session>,
    pub tenure: Tenure,
    /// Whether it was made for this move, and so has no messages but those from after the cut.
    pub is_new: bool,
}

impl Broker {
    /// Ends a session whose client has started afresh on another node, unless it has connected here since.
    pub fn surrender(&'static self, identity: &Identity, tenure: Tenure) {
        let mut registry = self.registry.lock();
        let Some(session) = registry.in_tenure(identity, tenure) else { return };
        withdraw_overdue_will(&mut registry, &session);
        self.detach(&mut registry, &session, None);
        self.end(&mut registry, &session);
    }

    /// Closes a session's connection, as its client is on another node. Returns what outlives that.
    pub fn depart(&'static self, identity: &Identity, tenure: Tenure) -> Option<(Transit, Belongings)> {
        let mut registry = self.registry.lock();
        let session = registry.in_tenure(identity, tenure)?;
        withdraw_overdue_will(&mut registry, &session);
        self.detach(&mut registry, &session, None);
        self.park_or_end(&mut registry, &session);
        registry.get(identity)?;
        self.call_off_journeys(&session);
        let belongings = self.belongings(&session);
        Some((Transit { broker: self, session, tenure, is_new: false }, belongings))
    }

    /// Takes a session in, or adds its subscriptions to the one that is here. A new one does not hear
    /// `unheard` yet. `cut` is called between local publishes, as it begins to hear those.
    pub fn arrive(
        &'static self,
        identity: &Identity,
        belongings: Belongings,
        unheard: &[NodeId],
        cut: impl FnOnce(Places<'_>),
    ) -> Option<Transit> {
        let mut registry = self.registry.lock();
        let present = registry.get(identity).cloned();
        let is_new = present.is_none();
        let has_room = registry.durable_len() < self.limits().max_sessions;
        if registry.is_closed || self.store().is_failing() || (is_new && !has_room) {
            return None;
        }
        let session = present.unwrap_or_else(|| {
            let session = Arc::new(self.session_from(identity, &belongings));
            registry.insert(session.clone());
            registry.schedule(&session, &session.lock());
            session
        });
        let mut routes = self.routes.write();
        routes.unheard.extend(unheard.iter().filter(|_| is_new).map(|&node| (session.id, Some(node))));
        let id = subscriber_of(&session, &mut session.lock(), &mut routes);
        for (text, record) in belongings.subscriptions {
            if let (Ok(filter), None) = (Filter::parse(&text, usize::MAX), routes.subscription(id, &text))
                && routes.bindings.check(&session, filter, &self.services.access.load()).is_ok()
            {
                let record = self.add_subscription(&mut routes, &session, id, filter, record);
                session.store(|owner| Change::Subscription(owner, text, Some(record)));
            }
        }
        cut(Places(&routes));
        let tenure = Tenure::of(&session, &session.lock());
        Some(Transit { broker: self, session, tenure, is_new })
    }

    fn belongings(&self, session: &Session) -> Belongings {
        let routes = self.routes.read();
        let mut guard = session.lock();
        let state = &mut *guard;
        let subscriptions = state.subscriber.into_iter().flat_map(|id| routes.subscriptions(id));
        let subscriptions = subscriptions.map(|(filter, _, subscription)| {
            let replaying = state.replays.as_ref().is_some_and(|owed| owed.has(&filter));
            (filter, SubscriptionRecord { subscription, replaying })
        });
        let subscriptions = subscriptions.collect();
        let mailbox = session.mailbox(&mut state.mailbox);
        Belongings {
            expiry: state.expiry,
            subscriptions,
            unreleased: mailbox.unreleased.iter().copied().collect(),
            sent_until: mailbox.sent_until,
            next_position: mailbox.queue.next_position(),
        }
    }

    fn session_from(&self, identity: &Identity, belongings: &Belongings) -> Session {
        let session = Session::new(self.services, identity.clone(), self.services.new_owner(), true);
        let start = belongings.next_position + GAP;
        let empty = QueueSummary { positions: start..start, ..QueueSummary::default() };
        let mut mailbox = Mailbox::new(Queue::new(self.services, session.id, true, empty));
        mailbox.sent_until = belongings.sent_until;
        for &id in &belongings.unreleased {
            mailbox.unreleased.insert(id);
            session.store(|owner| Change::Unreleased(owner, id, true));
        }
        let mut state = session.lock();
        (state.expiry, state.left_at) = (belongings.expiry, Some(Timestamp::now()));
        state.mailbox = Some(Box::new(mailbox));
        session.save(&state);
        drop(state);
        session
    }
}

impl Transit {
    /// Stops queueing what is published on `node`, or here for `None`. `cut` is called at that moment.
    pub fn stop_hearing(&self, node: Option<NodeId>, cut: impl FnOnce()) {
        let mut routes = self.broker.routes.write();
        routes.unheard.insert((self.session.id, node));
        cut();
    }

    pub fn hear(&self, node: NodeId) {
        self.broker.routes.write().unheard.remove(&(self.session.id, Some(node)));
    }

    /// Moves what waits in the shared groups that would end with it to its own queue.
    pub async fn take_over_backlogs(&self) {
        poll_fn(|cx| {
            let routes = self.broker.routes.read();
            let subscriber = self.session.lock().subscriber;
            for (filter, _, subscription) in subscriber.into_iter().flat_map(|id| routes.subscriptions(id)) {
                let Some(share) = routes.share(&filter).filter(|share| share.members.len() == 1) else {
                    continue;
                };
                let queue = &mut share.backlog.lock().queue;
                while let Some(entry) = queue.front(cx.waker()).is_some().then(|| queue.pop()).flatten() {
                    let message = entry.queued.message.clone();
                    let terms = Terms::of(&message.view(), [&subscription]);
                    self.session.enqueue(&mut self.session.lock(), &[message], &terms, Ticket::default());
                    queue.settle(entry);
                }
                if !queue.is_idle() {
                    return Poll::Pending;
                }
            }
            Poll::Ready(())
        })
        .await;
    }

    /// Where its queue lies.
    pub fn positions(&self) -> Range<u64> {
        let mut state = self.session.lock();
        let queue = &self.session.mailbox(&mut state.mailbox).queue;
        queue.front_position()..queue.next_position()
    }

    /// Copies the start of a part of its queue, all of which is on disk since it is away.
    pub async fn read(&self, positions: Range<u64>) -> Option<Page> {
        self.broker.store().read(self.session.id, positions).await.ok()
    }

    /// Takes a part of the queue that it had. Positions, and so packet identifiers, stay as they were
    /// unless the client has connected here already.
    pub fn receive(&self, messages: Vec<(u64, Queued)>) -> Ticket {
        let session = &self.session;
        let mut state = session.lock();
        for (position, queued) in messages {
            if self.is_new && state.epoch == 0 {
                if let Err(loss) = session.mailbox(&mut state.mailbox).queue.insert_early(position, queued) {
                    session.lose(&mut state, loss, 1);
                }
            } else if !queued.released {
                session.enqueue(&mut state, &[queued.message], &queued.terms, Ticket::default());
            }
        }
        self.broker.store().latest()
    }

    /// Ends the session here, as the other node has all of it.
    pub fn finish(&self) {
        let mut registry = self.broker.registry.lock();
        let Some(session) = registry.in_tenure(&self.session.identity, self.tenure) else { return };
        self.broker.detach(&mut registry, &session, None);
        session.lock().mailbox.as_mut().map(|mailbox| mailbox.queue.discard());
        // The client is back, so a will that still waits is not published [MQTT-3.1.3-9].
        session.lock().will = None;
        self.broker.end(&mut registry, &session);
    }
}

impl Drop for Transit {
    fn drop(&mut self) {
        self.broker.routes.write().unheard.retain(|(owner, _)| *owner != self.session.id);
    }
}

impl Registry {
    fn in_tenure(&self, identity: &Identity, tenure: Tenure) -> Option<Arc<Session>> {
        self.get(identity).filter(|session| Tenure::of(session, &session.lock()) == tenure).cloned()
    }
}

/// A will that fell due while this node was down would now follow what its client has said since.
fn withdraw_overdue_will(registry: &mut Registry, session: &Session) {
    let mut state = session.lock();
    if state.link.is_none() && state.will_is_due_at().is_some_and(|due_at| due_at <= Timestamp::now()) {
        registry.unschedule(session, &state);
        state.will = None;
    }
}
