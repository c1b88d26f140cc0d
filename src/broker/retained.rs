//! The retained messages, indexed so that a filter costs what it matches and not what is stored.
//!
//! Each message has a slot. For every level of every path the index lists the slots that have it, and
//! a filter's matches are where the lists of its literal levels meet.

use std::{collections::BTreeSet, hash::BuildHasher};

use hashbrown::{DefaultHashBuilder, HashTable};
use slab::Slab;
use smallvec::SmallVec;

use crate::{clock::Timestamp, message::OwnedMessage, path};

/// The broker's own topics, which clients cannot write.
pub const SYSTEM_GROUP: &str = "$SYS";

#[derive(Default)]
pub struct Retained {
    slots: Slab<Kept>,
    by_path: HashTable<Slot>,
    /// Keys are hashes, so a candidate is checked against the filter.
    index: BTreeSet<(Key, Slot)>,
    by_expiry: BTreeSet<(Timestamp, Slot)>,
    hasher: DefaultHashBuilder,
    version: u64,
    /// Of clients' messages alone.
    pub messages: usize,
    pub bytes: usize,
}

pub struct Kept {
    pub message: OwnedMessage,
    /// [`Retained::version`] when it was set.
    pub version: u64,
}

pub type Slot = u32;
type Key = u32;

#[derive(Hash)]
enum Trait<'a> {
    Exists,
    Depth(usize),
    Level(usize, &'a str),
}

impl Retained {
    /// Takes messages whose paths differ. Building the index whole is many times faster than growing it.
    pub fn restore(messages: Vec<OwnedMessage>) -> Self {
        let (slots, by_path) =
            (Slab::with_capacity(messages.len()), HashTable::with_capacity(messages.len()));
        let mut retained = Self { slots, by_path, ..Self::default() };
        let mut index = Vec::new();
        for message in messages {
            let keys = retained.keys_of_path(message.path());
            let slot = retained.occupy(message);
            index.extend(keys.into_iter().map(|key| (key, slot)));
        }
        index.sort_unstable_by_key(|&(key, slot)| u64::from(key) << 32 | u64::from(slot));
        retained.index = index.into_iter().collect();
        retained
    }

    /// Grows with every message that is set.
    pub fn version(&self) -> u64 {
        self.version
    }

    pub fn find(&self, path: &str) -> Option<(Slot, &Kept)> {
        let slot =
            *self.by_path.find(self.hasher.hash_one(path), |&slot| self.kept(slot).message.path() == path)?;
        Some((slot, self.kept(slot)))
    }

    #[cfg(feature = "mesh")]
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.slots.iter().map(|(_, kept)| kept.message.path())
    }

    pub fn set(&mut self, message: OwnedMessage) {
        self.version += 1;
        if let Some((slot, old)) = self.find(message.path()) {
            self.uncount(slot, &old.message.clone());
            self.count(slot, &message);
            self.slots[slot as usize] = Kept { message, version: self.version };
        } else {
            let keys = self.keys_of_path(message.path());
            let slot = self.occupy(message);
            self.index.extend(keys.into_iter().map(|key| (key, slot)));
        }
    }

    pub fn remove(&mut self, path: &str) -> Option<OwnedMessage> {
        let (slot, _) = self.find(path)?;
        self.by_path.find_entry(self.hasher.hash_one(path), |&listed| listed == slot).ok()?.remove();
        for key in self.keys_of_path(path) {
            self.index.remove(&(key, slot));
        }
        let message = self.slots.remove(slot as usize).message;
        self.uncount(slot, &message);
        Some(message)
    }

    /// Removes one message that has expired.
    pub fn remove_expired(&mut self) -> Option<OwnedMessage> {
        let &(_, slot) = self.by_expiry.first().filter(|(expires_at, _)| expires_at.has_passed())?;
        self.remove(self.kept(slot).message.clone().path())
    }

    /// The messages that a filter matches, in the order of their slots, starting at `from`.
    pub fn matching<'a>(
        &'a self,
        pattern: &'a str,
        mut from: Slot,
    ) -> impl Iterator<Item = (Slot, &'a Kept)> {
        let keys = path::has_wildcard(pattern).then(|| self.keys_of_filter(pattern));
        std::iter::from_fn(move || {
            let (slot, kept) = match &keys {
                Some(keys) => self.next_with_all(keys, from).map(|slot| (slot, self.kept(slot)))?,
                None => self.find(pattern).filter(|(slot, _)| *slot >= from)?,
            };
            from = slot + 1;
            Some((slot, kept))
        })
        .filter(move |(_, kept)| path::matches(pattern, kept.message.path()))
    }

    /// Leaps from list to list, so the rarest key sets the pace.
    fn next_with_all(&self, keys: &[Key], mut candidate: Slot) -> Option<Slot> {
        let mut agreeing = 0;
        for &key in keys.iter().cycle() {
            let &(_, slot) =
                self.index.range((key, candidate)..).next().filter(|(found, _)| *found == key)?;
            agreeing = if slot == candidate { agreeing + 1 } else { 1 };
            candidate = slot;
            if agreeing == keys.len() {
                break;
            }
        }
        Some(candidate)
    }

    fn keys_of_path(&self, path: &str) -> SmallVec<[Key; 8]> {
        let levels =
            path::levels(path).enumerate().map(|(depth, level)| self.key(Trait::Level(depth, level)));
        let mut keys: SmallVec<_> = levels.collect();
        keys.extend([self.key(Trait::Depth(keys.len())), self.key(Trait::Exists)]);
        keys
    }

    fn keys_of_filter(&self, pattern: &str) -> SmallVec<[Key; 8]> {
        let literal = path::levels(pattern).enumerate().filter(|(_, level)| !matches!(*level, "+" | "#"));
        let mut keys: SmallVec<_> =
            literal.map(|(depth, level)| self.key(Trait::Level(depth, level))).collect();
        if !pattern.ends_with('#') {
            keys.push(self.key(Trait::Depth(path::depth(pattern))));
        } else if keys.is_empty() {
            keys.push(self.key(Trait::Exists));
        }
        keys
    }

    fn key(&self, of: Trait<'_>) -> Key {
        self.hasher.hash_one(of) as Key
    }

    fn kept(&self, slot: Slot) -> &Kept {
        &self.slots[slot as usize]
    }

    fn occupy(&mut self, message: OwnedMessage) -> Slot {
        let slot = self.slots.vacant_key() as Slot;
        self.count(slot, &message);
        self.slots.insert(Kept { message, version: self.version });
        let hash = |slot: &Slot| self.hasher.hash_one(self.slots[*slot as usize].message.path());
        self.by_path.insert_unique(hash(&slot), slot, hash);
        slot
    }

    fn count(&mut self, slot: Slot, message: &OwnedMessage) {
        let message = message.view();
        self.by_expiry.extend(message.expires_at.map(|expires_at| (expires_at, slot)));
        if !is_system(message.path) {
            self.messages += 1;
            self.bytes += message.size();
        }
    }

    fn uncount(&mut self, slot: Slot, message: &OwnedMessage) {
        let message = message.view();
        if let Some(expires_at) = message.expires_at {
            self.by_expiry.remove(&(expires_at, slot));
        }
        if !is_system(message.path) {
            self.messages -= 1;
            self.bytes -= message.size();
        }
    }
}

pub fn is_system(path: &str) -> bool {
    path.starts_with(SYSTEM_GROUP) && path::split(path).0 == SYSTEM_GROUP
}
