//! One node's shared groups, indexed so that a publish costs what it matches.

use std::collections::HashMap;

use compact_str::CompactString;
use slab::Slab;
use topic16_core::Subscribers;

use super::listeners::Listeners;
use crate::{
    broker::Trie,
    path::{self, Filter},
};

#[derive(Default)]
pub struct Shares {
    /// Each group's whole filter, and how many of its members are connected.
    all: Slab<(CompactString, usize)>,
    keys: HashMap<CompactString, usize>,
    trie: Trie<usize, ()>,
    groups: Listeners,
}

impl Shares {
    pub fn attendance(&self, filter: &str) -> Option<usize> {
        self.keys.get(filter).map(|&key| self.all[key].1)
    }

    pub fn iter(&self) -> impl Iterator<Item = &(CompactString, usize)> {
        self.all.iter().map(|(_, share)| share)
    }

    pub fn groups(&self) -> impl Iterator<Item = &CompactString> {
        self.groups.groups()
    }

    /// `None` removes it.
    pub fn set(&mut self, filter: &str, attendance: Option<usize>) {
        let pattern = Filter::parse(filter, usize::MAX).map_or(filter, |filter| filter.pattern);
        match (self.keys.get(filter).copied(), attendance) {
            (Some(key), Some(attendance)) => self.all[key].1 = attendance,
            (None, Some(attendance)) => {
                let key = self.all.insert((filter.into(), attendance));
                self.keys.insert(filter.into(), key);
                self.trie.insert(pattern, key, ());
                self.groups.count(pattern, true);
            }
            (Some(key), None) => {
                self.all.remove(key);
                self.keys.remove(filter);
                self.trie.remove(pattern, key);
                self.groups.count(pattern, false);
            }
            (None, None) => {}
        }
    }

    /// Visits those that a path matches, each with its attendance and the group in which the path arrives.
    pub fn visit(&self, path: &str, mut visit: impl FnMut(&CompactString, usize, &str)) {
        if self.all.is_empty() {
            return;
        }
        let mut arrive = |group: &str, keys: &Subscribers<usize, ()>| {
            for (filter, attendance) in keys.entries().iter().map(|&(key, ())| &self.all[key]) {
                visit(filter, *attendance, group);
            }
        };
        let (group, topic) = path::split(path);
        match path::broadcast_topic(path) {
            Some(topic) => self.trie.visit_broadcast(topic, arrive),
            None => self.trie.visit(group, topic, |keys| arrive(group, keys)),
        }
    }
}
