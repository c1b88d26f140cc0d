//! Where a new subscription stands in the retained messages that it is owed.

use std::collections::{BTreeMap, BTreeSet};

use compact_str::CompactString;
use hashbrown::{HashMap, HashSet};

use super::retained::{Kept, Retained, Slot, is_system};
use crate::{message::Subscription, path};

/// A session's replays, in the order of its subscriptions. One SUBSCRIBE can start a million.
#[derive(Default)]
pub struct Replays {
    by_turn: BTreeMap<u64, Replay>,
    turns: HashMap<CompactString, u64>,
    /// The turns of the filters that have a wildcard.
    wild: BTreeSet<u64>,
}

/// A cursor, so a replay holds no message however long its reader takes.
pub struct Replay {
    pub filter: CompactString,
    pub subscription: Subscription,
    cursor: Slot,
    /// A message set after this version is younger than the subscription.
    version: u64,
    /// Slots past the cursor that were sent out of turn, or whose new value was delivered live.
    sent_early: HashSet<Slot>,
}

impl Replays {
    pub fn is_empty(&self) -> bool {
        self.by_turn.is_empty()
    }

    #[cfg(feature = "mesh")]
    pub fn has(&self, filter: &str) -> bool {
        self.turns.contains_key(filter)
    }

    /// Adds one whose filter has none.
    pub fn push(&mut self, replay: Replay) {
        let turn = self.by_turn.last_key_value().map_or(0, |(last, _)| last + 1);
        self.wild.extend(path::has_wildcard(&replay.filter).then_some(turn));
        self.turns.insert(replay.filter.clone(), turn);
        self.by_turn.insert(turn, replay);
    }

    pub fn first(&mut self) -> Option<&mut Replay> {
        self.by_turn.values_mut().next()
    }

    pub fn remove(&mut self, filter: &str) -> Option<Replay> {
        let turn = self.turns.remove(filter)?;
        self.wild.remove(&turn);
        self.by_turn.remove(&turn)
    }

    /// The subscriptions that are still owed this message. The caller sees to them now.
    pub fn claim(&mut self, slot: Slot, kept: &Kept) -> Vec<Subscription> {
        let candidates = self.turns.get(kept.message.path()).into_iter().chain(&self.wild);
        let claim = |turn| {
            let replay = self.by_turn.get_mut(turn)?;
            replay.claim(slot, kept).then_some(replay.subscription)
        };
        candidates.filter_map(claim).collect()
    }
}

impl Replay {
    /// `None` if the filter matches nothing.
    pub fn start(retained: &Retained, filter: &str, subscription: Subscription) -> Option<Self> {
        if retained.messages == 0 && !is_system(filter) {
            return None;
        }
        let (cursor, _) = retained.matching(filter, 0).next()?;
        Some(Self {
            filter: filter.into(),
            subscription,
            cursor,
            version: retained.version(),
            sent_early: HashSet::new(),
        })
    }

    /// Offers each message that is owed to `take`, until it declines one. Returns whether none is left.
    pub fn advance(
        &mut self,
        retained: &Retained,
        mut take: impl FnMut(&Kept, &Subscription) -> bool,
    ) -> bool {
        for (slot, kept) in retained.matching(&self.filter, self.cursor) {
            self.cursor = slot;
            if self.is_owed(slot, kept) && !take(kept, &self.subscription) {
                return false;
            }
        }
        true
    }

    fn claim(&mut self, slot: Slot, kept: &Kept) -> bool {
        slot >= self.cursor
            && self.is_owed(slot, kept)
            && path::matches(&self.filter, kept.message.path())
            && self.sent_early.insert(slot)
    }

    /// A younger message is owed too if the session missed it live, as it has taken the place of one that
    /// was owed. Under No Local, though, it may be the session's own.
    fn is_owed(&self, slot: Slot, kept: &Kept) -> bool {
        !self.sent_early.contains(&slot) && (kept.version <= self.version || !self.subscription.no_local)
    }
}
