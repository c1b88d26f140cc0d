//! What one node holds, as far as the others need to know. It is all names, never leased numbers.

use std::collections::{HashMap, HashSet};

use compact_str::CompactString;
use serde::{Deserialize, Serialize};
use topic16_core::{ANY_GROUP, BROADCAST_GROUP};

use super::shares::Shares;
use crate::{
    access::Identity,
    broker::{Binding, Stamp},
    path,
};

#[derive(Default)]
pub struct Holdings {
    /// The groups that its subscribers listen to, with `+` for any.
    pub groups: HashSet<CompactString>,
    pub shares: Shares,
    pub sessions: HashMap<Identity, Claim>,
    /// The endpoints and stages that its clients hold, and since when.
    pub bindings: HashMap<CompactString, (Stamp, Binding)>,
}

/// A change. `None` and `false` remove.
#[derive(Clone, Serialize, Deserialize)]
pub enum Holding {
    Group(CompactString, bool),
    Share(CompactString, Option<usize>),
    Session(Identity, Option<Claim>),
    Binding(CompactString, Option<(Stamp, Binding)>),
}

/// A node's title to a client id. The newest prevails.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claim {
    /// When the client last connected there, or began to wait for its session.
    pub since: Stamp,
    /// When its CONNECT came, which is earlier if it had to wait.
    pub asked: Stamp,
    /// When it last asked for a clean start. It does not want a session that is older.
    pub clean_since: Option<Stamp>,
    pub is_durable: bool,
    pub has_will: bool,
}

impl Holdings {
    pub fn apply(&mut self, holding: Holding) {
        match holding {
            Holding::Group(group, true) => drop(self.groups.insert(group)),
            Holding::Group(group, false) => drop(self.groups.remove(&group)),
            Holding::Share(filter, attendance) => self.shares.set(&filter, attendance),
            Holding::Binding(name, Some(binding)) => drop(self.bindings.insert(name, binding)),
            Holding::Binding(name, None) => drop(self.bindings.remove(&name)),
            Holding::Session(identity, Some(claim)) => drop(self.sessions.insert(identity, claim)),
            Holding::Session(identity, None) => drop(self.sessions.remove(&identity)),
        }
    }

    /// Whether a subscriber that is in no shared group listens to `group`.
    pub fn listens_to(&self, group: &str) -> bool {
        self.groups.contains(group) || (!path::is_hidden(group) && self.groups.contains(ANY_GROUP))
    }

    /// The groups in which a broadcast could arrive.
    pub fn broadcast_groups(&self) -> impl Iterator<Item = &str> {
        let groups = self.groups.iter().chain(self.shares.groups()).filter(|group| !path::is_hidden(group));
        groups.map(|group| if group == ANY_GROUP { BROADCAST_GROUP } else { group })
    }

    /// The changes that make it from nothing.
    pub fn list(&self) -> Vec<Holding> {
        let groups = self.groups.iter().map(|group| Holding::Group(group.clone(), true));
        let shares = self.shares.iter().map(|(filter, count)| Holding::Share(filter.clone(), Some(*count)));
        let sessions = self.sessions.iter().map(|(id, claim)| Holding::Session(id.clone(), Some(*claim)));
        let bindings =
            self.bindings.iter().map(|(name, held)| Holding::Binding(name.clone(), Some(held.clone())));
        groups.chain(shares).chain(sessions).chain(bindings).collect()
    }
}
