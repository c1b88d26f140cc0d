//! The subscription table, and dispatch from it.

use alloc::{boxed::Box, collections::BTreeSet, vec::Vec};
use core::hash::Hash;

use crate::{DenseMap, Topic16};

/// Those who subscribe to one thing, each with the value of its subscription.
pub type Subscribers<S, V> = DenseMap<S, V>;

/// Who subscribes to each address.
///
/// `S` names a subscriber, `V` is what a subscription carries, such as a handler, and `CAP` is the
/// most subscribers that one address takes.
#[derive(Debug)]
pub struct Table<S, V, const CAP: usize = { usize::MAX }> {
    topics: [Option<Box<Row<S, V>>>; 256],
    held: BTreeSet<(S, Topic16)>,
}

/// The address has as many subscribers as the table allows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("address {0} has no room for another subscriber")]
pub struct AddressFull(pub Topic16);

impl<S: Copy + Ord + Hash, V, const CAP: usize> Table<S, V, CAP> {
    /// Visits every subscription that a publish to `address` reaches, with the address subscribed to.
    ///
    /// A publish reaches its own group and group 0; a publish to group 0 reaches every group, in
    /// ascending order. It allocates nothing, and its cost follows the number of receivers alone.
    pub fn dispatch(&self, address: Topic16, mut visit: impl FnMut(Topic16, &S, &V)) {
        self.dispatch_sets(address, |subscribed, subscribers| {
            for (subscriber, value) in subscribers.entries() {
                visit(subscribed, subscriber, value);
            }
        });
    }

    /// As [`Self::dispatch`], with all the subscriptions to one address at a time.
    #[inline]
    pub fn dispatch_sets(&self, address: Topic16, mut visit: impl FnMut(Topic16, &Subscribers<S, V>)) {
        let Some(row) = self.row(address) else { return };
        let mut visit_group = |(group, subscribers): &(u8, Subscribers<S, V>)| {
            visit(Topic16::new(*group, address.topic()), subscribers);
        };
        if address.is_group_zero() {
            row.groups.iter().for_each(visit_group);
            return;
        }
        for group in [address.group(), 0] {
            if let Some(at) = row.position(group) {
                visit_group(&row.groups[at]);
            }
        }
    }

    /// The subscriptions to exactly `address`.
    pub fn subscribers(&self, address: Topic16) -> Option<&Subscribers<S, V>> {
        let row = self.row(address)?;
        Some(&row.groups[row.position(address.group())?].1)
    }

    /// The value of `subscriber`'s subscription to exactly `address`.
    pub fn get(&self, address: Topic16, subscriber: S) -> Option<&V> {
        self.subscribers(address)?.get(&subscriber)
    }

    /// Adds a subscription, or replaces the one that `subscriber` has there and returns its value.
    pub fn subscribe(&mut self, address: Topic16, subscriber: S, value: V) -> Result<Option<V>, AddressFull> {
        let others = self.subscribers(address).map_or(0, Subscribers::len);
        if others >= CAP && self.get(address, subscriber).is_none() {
            return Err(AddressFull(address));
        }
        self.held.insert((subscriber, address));
        let row = self.topics[usize::from(address.topic())].get_or_insert_with(Row::empty);
        Ok(row.open(address.group()).insert(subscriber, value))
    }

    /// Removes a subscription, and returns its value.
    pub fn unsubscribe(&mut self, address: Topic16, subscriber: S) -> Option<V> {
        let slot = &mut self.topics[usize::from(address.topic())];
        let row = slot.as_mut()?;
        let value = row.remove(address.group(), subscriber)?;
        if row.groups.is_empty() {
            *slot = None;
        }
        self.held.remove(&(subscriber, address));
        Some(value)
    }

    /// Removes all that `subscriber` holds, and hands each subscription to `removed`.
    pub fn unsubscribe_all(&mut self, subscriber: S, mut removed: impl FnMut(Topic16, V)) {
        loop {
            let Some(address) = self.held_by(subscriber).next() else { return };
            if let Some(value) = self.unsubscribe(address, subscriber) {
                removed(address, value);
            }
        }
    }

    /// The addresses that `subscriber` subscribes to, in ascending order.
    pub fn held_by(&self, subscriber: S) -> impl Iterator<Item = Topic16> {
        let all = (subscriber, Topic16::from(0))..=(subscriber, Topic16::from(u16::MAX));
        self.held.range(all).map(|&(_, address)| address)
    }

    /// The number of subscriptions.
    pub fn len(&self) -> usize {
        self.held.len()
    }

    /// Whether nobody subscribes to anything.
    pub fn is_empty(&self) -> bool {
        self.held.is_empty()
    }

    fn row(&self, address: Topic16) -> Option<&Row<S, V>> {
        self.topics[usize::from(address.topic())].as_deref()
    }
}

impl<S, V, const CAP: usize> Default for Table<S, V, CAP> {
    fn default() -> Self {
        Self { topics: [const { None }; 256], held: BTreeSet::new() }
    }
}

/// One topic's subscribers. Only groups that have any are listed, so a broadcast skips the rest.
#[derive(Debug)]
struct Row<S, V> {
    /// In ascending order of group.
    groups: Vec<(u8, Subscribers<S, V>)>,
    /// Where each listed group stands in `groups`; stale for the others.
    positions: [u8; 256],
}

impl<S: Copy + Eq + Hash, V> Row<S, V> {
    fn empty() -> Box<Self> {
        Box::new(Self { groups: Vec::new(), positions: [0; 256] })
    }

    fn position(&self, group: u8) -> Option<usize> {
        let at = usize::from(self.positions[usize::from(group)]);
        (self.groups.get(at)?.0 == group).then_some(at)
    }

    fn open(&mut self, group: u8) -> &mut Subscribers<S, V> {
        let at = self.position(group).unwrap_or_else(|| {
            let at = self.groups.partition_point(|(listed, _)| *listed < group);
            self.groups.insert(at, (group, Subscribers::default()));
            self.renumber();
            at
        });
        &mut self.groups[at].1
    }

    fn remove(&mut self, group: u8, subscriber: S) -> Option<V> {
        let at = self.position(group)?;
        let value = self.groups[at].1.remove(&subscriber)?;
        if self.groups[at].1.is_empty() {
            self.groups.remove(at);
            self.renumber();
        }
        Some(value)
    }

    fn renumber(&mut self) {
        for ((group, _), at) in self.groups.iter().zip(0..=u8::MAX) {
            self.positions[usize::from(*group)] = at;
        }
    }
}
