//! The changes that wait for a commit. A later change to a key replaces an earlier one, so a
//! message that is acknowledged before the commit is never written.

use compact_str::CompactString;
use hashbrown::HashMap;

use super::records::{Change, Owner, OwnerId, Queued, SubscriptionRecord};
use crate::message::OwnedMessage;

#[derive(Debug, Default)]
pub struct Changes {
    pub retained: HashMap<CompactString, Option<OwnedMessage>>,
    pub owners: HashMap<OwnerId, Owner>,
    pub subscriptions: HashMap<(OwnerId, CompactString), Option<SubscriptionRecord>>,
    pub queued: HashMap<(OwnerId, u64), Option<Queued>>,
    pub unreleased: HashMap<(OwnerId, u16), bool>,
    pub notes: HashMap<Vec<u8>, Option<Vec<u8>>>,
    /// Applied last. An id is not used again while the broker runs.
    pub forgotten: Vec<OwnerId>,
    /// Roughly the work of writing it all, in bytes.
    pub weight: usize,
}

/// Finding a key's page costs about as much as writing this many bytes.
const KEY_WEIGHT: usize = 512;

impl Changes {
    pub fn add(&mut self, change: Change) {
        self.weight += KEY_WEIGHT;
        match change {
            Change::Retained(path, message) => {
                self.weight += message.as_ref().map_or(0, |message| message.size());
                self.retained.insert(path, message);
            }
            Change::Owner(id, owner) => drop(self.owners.insert(id, owner)),
            Change::Subscription(id, filter, record) => drop(self.subscriptions.insert((id, filter), record)),
            Change::Queued(id, position, queued) => {
                self.weight += queued.as_ref().map_or(0, |queued| queued.message.size());
                self.queued.insert((id, position), queued);
            }
            Change::Unreleased(id, packet_id, held) => drop(self.unreleased.insert((id, packet_id), held)),
            Change::Note(key, value) => drop(self.notes.insert(key, value)),
            Change::Forget(id) => self.forgotten.push(id),
        }
    }

    /// Lays `newer` over these, which a commit failed to write.
    pub fn merge(&mut self, newer: Self) {
        if self.is_empty() {
            *self = newer;
            return;
        }
        self.retained.extend(newer.retained);
        self.owners.extend(newer.owners);
        self.subscriptions.extend(newer.subscriptions);
        self.queued.extend(newer.queued);
        self.unreleased.extend(newer.unreleased);
        self.notes.extend(newer.notes);
        self.forgotten.extend(newer.forgotten);
        self.weight += newer.weight;
    }

    pub fn is_empty(&self) -> bool {
        self.weight == 0
    }
}
