//! A map that is walked far more often than it changes, and usually holds one entry.

use alloc::{boxed::Box, vec::Vec};
use core::{borrow::Borrow, hash::Hash, mem};

use hashbrown::HashMap;

/// Up to this many entries, a scan beats a hash and needs no memory.
const SCANNED: usize = 8;

/// A map whose entries lie side by side, with constant-time insertion and removal.
///
/// A map that has never held more than eight entries keeps them in the order of insertion.
#[derive(Debug, Clone)]
pub struct DenseMap<K, V> {
    entries: Vec<(K, V)>,
    positions: Option<Box<HashMap<K, usize>>>,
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

impl<K: Clone + Eq + Hash, V> DenseMap<K, V> {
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
        let Some(positions) = &mut self.positions else {
            return Some(self.entries.remove(at).1);
        };
        positions.remove(key);
        let (_, value) = self.entries.swap_remove(at);
        if let Some((moved, _)) = self.entries.get(at) {
            positions.insert(moved.clone(), at);
        }
        if self.entries.len() < self.entries.capacity() / 4 {
            self.entries.shrink_to(self.entries.len() * 2);
            positions.shrink_to(self.entries.len() * 2);
        }
        Some(value)
    }

    #[inline]
    fn position<Q: Eq + Hash + ?Sized>(&self, key: &Q) -> Option<usize>
    where
        K: Borrow<Q>,
    {
        match &self.positions {
            Some(positions) => positions.get(key).copied(),
            None => self.entries.iter().position(|(held, _)| held.borrow() == key),
        }
    }

    fn push(&mut self, key: K, value: V) -> usize {
        let at = self.entries.len();
        if at == 0 {
            // A `Vec` would start with room for four.
            self.entries.reserve_exact(1);
        }
        if at == SCANNED && self.positions.is_none() {
            let keys = self.entries.iter().map(|(key, _)| key.clone());
            self.positions = Some(Box::new(keys.zip(0..).collect()));
        }
        if let Some(positions) = &mut self.positions {
            positions.insert(key.clone(), at);
        }
        self.entries.push((key, value));
        at
    }
}

impl<K, V> Default for DenseMap<K, V> {
    fn default() -> Self {
        Self { entries: Vec::new(), positions: None }
    }
}
