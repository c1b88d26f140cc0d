//! How sessions begin, lose their connections, and end; and when their wills are published.

use std::{sync::Arc, task::Waker};

use super::{
    Broker, Connecting, Stamp, Tenure,
    backlog::Loan,
    client::Client,
    link::{Eviction, Link, Peer},
    outbox::Sending,
    publish::Batch,
    registry::Registry,
    session::Session,
};
use crate::{
    access::Identity,
    clock::Timestamp,
    message::{Message, Will},
    metrics::Loss,
    store::{Change, Ticket},
};

/// What a client that has proved who it is asks for.
pub struct Request {
    pub identity: Identity,
    /// Whether it was the password file that vouched for the user.
    pub has_password: bool,
    pub peer: Peer,
    pub clean_start: bool,
    /// Seconds that the session outlives the connection.
    pub expiry: u32,
    pub will: Option<Box<Will>>,
    /// What [`Mesh::fetch`](super::Mesh::fetch) returned, if it was called.
    pub asked: Stamp,
}

pub struct Admission {
    pub client: Client,
    pub session_present: bool,
    /// The client may be told once this is durable.
    pub ticket: Ticket,
}

#[derive(Debug, Clone, Copy, thiserror::Error)]
pub enum Unavailable {
    #[error("the broker is shutting down")]
    Shutdown,
    #[error("there are limits.max_sessions persistent sessions already")]
    TooManySessions,
    #[error("the store cannot be written, so a persistent session cannot begin")]
    StoreFailing,
}

/// How a client leaves.
#[derive(Debug, Clone, Copy, Default)]
pub struct Farewell {
    pub withdraws_will: bool,
    pub expiry: Option<u32>,
}

impl Broker {
    /// Gives a connection its session, taking it over from any other that has it.
    pub fn connect(&'static self, request: Request, waker: &Waker) -> Result<Admission, Unavailable> {
        let Request { identity, has_password, peer, clean_start, expiry, will, asked } = request;
        let store = &self.services.store;
        let mut registry = self.registry.lock();
        let earlier = registry.get(&identity).cloned();
        let resumes = earlier.as_ref().is_some_and(|session| {
            let state = session.lock();
            !clean_start && state.expiry > 0 && !state.expires_at().is_some_and(Timestamp::has_passed)
        });
        let replaces_stored = earlier.as_ref().is_some_and(|session| session.durable);
        match () {
            () if registry.is_closed => return Err(Unavailable::Shutdown),
            () if resumes || expiry == 0 => {}
            () if store.is_failing() => return Err(Unavailable::StoreFailing),
            () if !replaces_stored && registry.durable_len() >= self.services.limits.max_sessions => {
                return Err(Unavailable::TooManySessions);
            }
            () => {}
        }

        if let Some(session) = &earlier {
            self.detach(&mut registry, session, None);
            if resumes {
                self.publish_will_if_due(session);
            } else {
                self.end(&mut registry, session);
            }
        }
        let session = earlier.filter(|_| resumes).unwrap_or_else(|| {
            let session =
                Arc::new(Session::new(self.services, identity, self.services.new_owner(), expiry > 0));
            registry.insert(session.clone());
            session
        });
        let mut state = session.lock();
        state.link = Some(Link::new(peer, has_password, waker.clone(), self.services));
        state.epoch = state.epoch.wrapping_add(1);
        // A will that was still waiting is replaced [MQTT-3.1.3-9].
        (state.expiry, state.will, state.left_at) = (expiry, will, None);
        let saved = session.save(&state);
        let epoch = state.epoch;
        if let Some(mesh) = self.mesh() {
            let connecting =
                Connecting { asked, is_clean_start: clean_start, has_will: state.will.is_some() };
            mesh.note_connection(&session.identity, Tenure::of(&session, &state), connecting);
        }
        drop((state, registry));
        self.report_attendance(&session);

        let ticket = match () {
            () if store.is_failing() => Ticket::default(),
            () if replaces_stored => store.latest(),
            () => saved,
        };
        Ok(Admission { client: Client { broker: self, session, epoch }, session_present: resumes, ticket })
    }

    /// Publishes the wills and ends the sessions whose time has come.
    pub(super) fn attend_to_deadlines(&'static self) {
        loop {
            let mut registry = self.registry.lock();
            let Some(session) = registry.next_due() else { return };
            registry.unschedule(&session, &session.lock());
            self.park_or_end(&mut registry, &session);
        }
    }

    /// Has the connections that `applies` to close.
    pub(super) fn evict(&self, eviction: Eviction, applies: impl Fn(&Session, &Link) -> bool) {
        for session in self.registry.lock().iter() {
            if let Some(link) = session.lock().link.as_mut().filter(|link| applies(session, link)) {
                link.evict(eviction);
            }
        }
    }

    /// Parts a session from its connection, if it has one, and takes it off the schedule. The start
    /// of its outbox goes to `sending`, for a connection that may still be able to write it.
    pub(super) fn detach(&self, registry: &mut Registry, session: &Session, sending: Option<&mut Sending>) {
        let mut state = session.lock();
        registry.unschedule(session, &state);
        let Some(link) = &mut state.link else { return };
        match sending {
            Some(sending) => {
                let mut last = Sending::default();
                link.outbox.hand_over(&mut last);
                sending.append(last);
            }
            None => link.waker.wake_by_ref(),
        }
        let unsent = link.outbox.messages();
        session.lose(&mut state, Loss::Disconnected, unsent);
        (state.link, state.left_at) = (None, Some(Timestamp::now()));
        let is_kept = state.expiry > 0;
        let loans = state.mailbox.as_mut().map_or_else(Vec::new, |mailbox| {
            let loans = mailbox.recall();
            if is_kept {
                mailbox.queue.spill_all();
            }
            loans
        });
        drop(state);
        loans.into_iter().for_each(Loan::give_back);
        self.report_attendance(session);
    }

    /// Decides what becomes of a session that is away and off the schedule.
    pub(super) fn park_or_end(&'static self, registry: &mut Registry, session: &Arc<Session>) {
        let is_over = session.lock().expires_at().is_some_and(|expires_at| expires_at <= Timestamp::now());
        if is_over || !session.durable {
            return self.end(registry, session);
        }
        self.publish_will_if_due(session);
        let state = session.lock();
        session.save(&state);
        registry.schedule(session, &state);
    }

    /// Removes a session that is away, with its subscriptions, leases and queue.
    pub(super) fn end(&'static self, registry: &mut Registry, session: &Arc<Session>) {
        registry.remove(session);
        let subscriber = session.lock().subscriber.take();
        if let Some(id) = subscriber {
            self.routes.write().remove_subscriber(id);
        }
        session.lock().has_ended = true;
        // Before the store forgets the session, or a crash in between would lose it.
        self.publish_will(session);
        // After the will, for which its client may be waiting on another node.
        if let Some(mesh) = self.mesh() {
            mesh.note_session_end(&session.identity);
        }
        let mut state = session.lock();
        if let Some(mut mailbox) = state.mailbox.take() {
            session.lose(&mut state, Loss::Disconnected, mailbox.queue.discard());
        }
        session.store(Change::Forget);
    }

    fn publish_will_if_due(&'static self, session: &Arc<Session>) {
        if session.lock().will_is_due_at().is_some_and(|due_at| due_at <= Timestamp::now()) {
            self.publish_will(session);
        }
    }

    /// The registry is locked meanwhile, so that a will cannot follow what the client says on its return.
    fn publish_will(&'static self, session: &Arc<Session>) {
        let Some(will) = session.lock().will.take() else { return };
        let expires_at = will.lifetime.map(Timestamp::in_seconds);
        let message = Message { expires_at, ..will.message.view() };
        if let Err(error) = Batch::new(self, Some(session)).publish(message, Ticket::default()) {
            tracing::warn!("the will of client {:?} is not published: {error}", session.identity.client_id);
        }
    }
}

impl Client {
    /// Ends the connection's hold. The last of what it was to be sent goes to `sending`.
    pub fn leave(&self, farewell: Farewell, sending: &mut Sending) {
        let Self { broker, session, .. } = self;
        let mut registry = broker.registry.lock();
        let Ok(mut state) = self.lock() else { return };
        state.expiry = farewell.expiry.unwrap_or(state.expiry);
        state.will.take_if(|_| farewell.withdraws_will);
        drop(state);
        broker.detach(&mut registry, session, Some(sending));
        broker.park_or_end(&mut registry, session);
    }
}
