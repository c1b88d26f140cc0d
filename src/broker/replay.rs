//! Where a new subscription stands in the retained messages that it is owed.

use compact_str::CompactString;
use hashbrown::HashSet;

use super::retained::{Kept, Retained, Slot};
use crate::{message::Subscription, path};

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

impl Replay {
    /// `None` if the filter matches nothing.
    pub fn start(retained: &Retained, filter: &str, subscription: Subscription) -> Option<Self> {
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

    /// Whether this message is still owed. If so, the caller sees to it now.
    pub fn claim(&mut self, slot: Slot, kept: &Kept) -> bool {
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
