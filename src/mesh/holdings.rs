//! What one node holds, as far as the others need to know. It is all names, never leased numbers.

use std::collections::{HashMap, HashSet};

use compact_str::{CompactString, format_compact};
use serde::{Deserialize, Serialize};
use topic16_core::{ANY_GROUP, BROADCAST_GROUP};

use crate::{
    access::Identity,
    broker::{Binding, Stamp},
    path::{self, Filter},
};

#[derive(Default, Clone, Serialize, Deserialize)]
pub struct Holdings {
    /// The groups that its subscribers listen to, with `+` for any.
    pub groups: HashSet<CompactString>,
    /// Its shared groups, by the group that they listen to, with how many members are connected.
    shares: HashMap<CompactString, HashMap<CompactString, usize>>,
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
    /// When the client last connected there.
    pub since: Stamp,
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
            Holding::Share(filter, attendance) => {
                let group = group_of(pattern_of(&filter)).into();
                let mut shares = self.shares.remove(&group).unwrap_or_default();
                match attendance {
                    Some(attendance) => shares.insert(filter, attendance),
                    None => shares.remove(&filter),
                };
                self.shares.extend((!shares.is_empty()).then_some((group, shares)));
            }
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
        self.groups.iter().chain(self.shares.keys()).filter_map(|group| arrival_group(group))
    }

    pub fn shares(&self) -> impl Iterator<Item = (&CompactString, &usize)> {
        self.shares.values().flatten()
    }

    /// Visits the shared groups that a path matches, each with the group in which it arrives.
    pub fn visit_shares(&self, path: &str, mut visit: impl FnMut(&CompactString, usize, &str)) {
        if self.shares.is_empty() {
            return;
        }
        let mut visit_matching = |shares: &HashMap<CompactString, usize>, path: &str| {
            for (filter, &attendance) in shares {
                if path::matches(pattern_of(filter), path) {
                    visit(filter, attendance, path::split(path).0);
                }
            }
        };
        let Some(topic) = path::broadcast_topic(path) else {
            let listening = [path::split(path).0, ANY_GROUP].map(|group| self.shares.get(group));
            return listening.into_iter().flatten().for_each(|shares| visit_matching(shares, path));
        };
        for (group, shares) in &self.shares {
            if let Some(group) = arrival_group(group) {
                visit_matching(shares, &format_compact!("{group}/{topic}"));
            }
        }
    }
}

/// The group that a filter listens to.
pub fn group_of(pattern: &str) -> &str {
    match path::split(pattern).0 {
        "#" => ANY_GROUP,
        group => group,
    }
}

fn pattern_of(filter: &str) -> &str {
    Filter::parse(filter, usize::MAX).map_or(filter, |filter| filter.pattern)
}

fn arrival_group(listened_to: &str) -> Option<&str> {
    let group = if listened_to == ANY_GROUP { BROADCAST_GROUP } else { listened_to };
    (!path::is_hidden(group)).then_some(group)
}
