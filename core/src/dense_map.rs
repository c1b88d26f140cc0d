//! A map that is walked far more often than it changes, and usually holds one entry.

use alloc::{boxed::Box, vec::Vec};
use core::{
    borrow::Borrow,
    hash::{BuildHasher, Hash},
    mem,
};

use hashbrown::{DefaultHashBuilder, HashTable};

/// Up to this many entries, a scan beats a hash and needs no memory.
const SCANNED: usize = 8;

/// A map whose entries lie side by side, with constant-time insertion and removal.
///
/// A map that has never held more than eight entries keeps them in the order of insertion.
#[derive(Debug, Clone)]
pub struct DenseMap<K, V> {
    entries: Vec<(K, V)>,
    index: Option<Box<Index>>,
}

/// The entries' positions. It holds no key, so that even a large one stays in the processor's cache.
#[derive(Debug, Clone, Default)]
struct Index {
    positions: HashTable<u32>,
    hasher: DefaultHashBuilder,
}

impl<K, V> DenseMap<K, V> {
    /// Every entry.
    pub fn entries(&self) -> &[(K, V)] {
        &self.entries
    }

    /// The number of entries.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether there is no entry.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }
}

impl<K: Eq + Hash, V> DenseMap<K, V> {
    /// The value for `key`.
    pub fn get<Q: Eq + Hash + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        self.position(key).map(|at| &self.entries[at].1)
    }

    /// The value for `key`, to change.
    pub fn get_mut<Q: Eq + Hash + ?Sized>(&mut self, key: &Q) -> Option<&mut V>
    where
        K: Borrow<Q>,
    {
        self.position(key).map(|at| &mut self.entries[at].1)
    }

    /// The value for `key`, which starts as the default.
    pub fn get_or_default(&mut self, key: K) -> &mut V
    where
        V: Default,
    {
        let at = self.position(&key).unwrap_or_else(|| self.push(key, V::default()));
        &mut self.entries[at].1
    }

    /// Sets the value for `key`, and returns the one that it replaces.
    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        if let Some(held) = self.get_mut(&key) {
            return Some(mem::replace(held, value));
        }
        self.push(key, value);
        None
    }

    /// Removes `key`, and returns its value.
    pub fn remove<Q: Eq + Hash + ?Sized>(&mut self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        let at = self.position(key)?;
        let Some(index) = &mut self.index else {
            return Some(self.entries.remove(at).1);
        };
        index.unlist(key, at);
        let (_, value) = self.entries.swap_remove(at);
        if let Some((moved, _)) = self.entries.get(at) {
            index.unlist(moved, self.entries.len());
            index.list(&self.entries, at);
        }
        if self.entries.len() < self.entries.capacity() / 8 {
            self.entries.shrink_to(self.entries.len() * 2);
            **index = Index::of(&self.entries);
        }
        Some(value)
    }

    #[inline]
    fn position<Q: Eq + Hash + ?Sized>(&self, key: &Q) -> Option<usize>
    where
        K: Borrow<Q>,
    {
        let Some(index) = &self.index else {
            return self.entries.iter().position(|(held, _)| held.borrow() == key);
        };
        let is_key = |&at: &u32| self.entries[at as usize].0.borrow() == key;
        index.positions.find(index.hasher.hash_one(key), is_key).map(|&at| at as usize)
    }

    fn push(&mut self, key: K, value: V) -> usize {
        let at = self.entries.len();
        if at == 0 {
            // A `Vec` would start with room for four.
            self.entries.reserve_exact(1);
        }
        self.entries.push((key, value));
        match &mut self.index {
            Some(index) => index.list(&self.entries, at),
            None if at == SCANNED => self.index = Some(Box::new(Index::of(&self.entries))),
            None => {}
        }
        at
    }
}

impl Index {
    fn of<K: Hash, V>(entries: &[(K, V)]) -> Self {
        let mut index = Self { positions: HashTable::with_capacity(entries.len()), ..Self::default() };
        (0..entries.len()).for_each(|at| index.list(entries, at));
        index
    }

    fn list<K: Hash, V>(&mut self, entries: &[(K, V)], at: usize) {
        let hash = |&at: &u32| self.hasher.hash_one(&entries[at as usize].0);
        self.positions.insert_unique(hash(&(at as u32)), at as u32, hash);
    }

    fn unlist<Q: Hash + ?Sized>(&mut self, key: &Q, at: usize) {
        if let Ok(listed) =
            self.positions.find_entry(self.hasher.hash_one(key), |&listed| listed as usize == at)
        {
            listed.remove();
        }
    }
}

impl<K, V> Default for DenseMap<K, V> {
    fn default() -> Self {
        Self { entries: Vec::new(), index: None }
    }
}
