//! Every session, by identity and by the time at which it next needs attention.

use std::{collections::BTreeMap, hash::BuildHasher, sync::Arc};

use hashbrown::{DefaultHashBuilder, HashTable};

use super::session::{Session, State};
use crate::{access::Identity, clock::Timestamp, store::OwnerId};

#[derive(Default)]
pub struct Registry {
    sessions: HashTable<Arc<Session>>,
    hasher: DefaultHashBuilder,
    deadlines: BTreeMap<(Timestamp, OwnerId), Arc<Session>>,
    durable: usize,
    pub is_closed: bool,
}

impl Registry {
    pub fn len(&self) -> usize {
        self.sessions.len()
    }

    pub fn durable_len(&self) -> usize {
        self.durable
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<Session>> {
        self.sessions.iter()
    }

    pub fn get(&self, identity: &Identity) -> Option<&Arc<Session>> {
        self.sessions.find(self.hasher.hash_one(identity), |session| session.identity == *identity)
    }

    pub fn insert(&mut self, session: Arc<Session>) {
        self.durable += usize::from(session.durable);
        let hash = |session: &Arc<Session>| self.hasher.hash_one(&session.identity);
        self.sessions.insert_unique(hash(&session), session, hash);
    }

    pub fn remove(&mut self, session: &Session) {
        if let Ok(entry) = self
            .sessions
            .find_entry(self.hasher.hash_one(&session.identity), |listed| listed.id == session.id)
        {
            entry.remove();
            self.durable -= usize::from(session.durable);
        }
    }

    pub fn schedule(&mut self, session: &Arc<Session>, state: &State) {
        self.deadlines.extend(state.deadline().map(|deadline| ((deadline, session.id), session.clone())));
    }

    /// Call it before anything that decides the deadline changes.
    pub fn unschedule(&mut self, session: &Session, state: &State) {
        if let Some(deadline) = state.deadline() {
            self.deadlines.remove(&(deadline, session.id));
        }
    }

    pub fn next_due(&self) -> Option<Arc<Session>> {
        self.deadlines
            .first_key_value()
            .filter(|((deadline, _), _)| deadline.has_passed())
            .map(|(_, session)| session.clone())
    }
}
