//! What every part of the broker shares: limits, access rules, the store and the totals.

use std::sync::{
    Arc,
    atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
};

use arc_swap::ArcSwap;
use hashbrown::HashMap;
use parking_lot::Mutex;

use crate::{
    access::Access,
    config::Limits,
    metrics::Counters,
    store::{OwnerId, Store},
};

/// On disk a message may take this many times its size: pages are part-filled, and copied on write.
const DISK_OVERHEAD: u64 = 3;

pub struct Services {
    pub limits: Limits,
    pub access: ArcSwap<Access>,
    pub store: Arc<Store>,
    pub counters: Arc<Counters>,
    pub outbox_bytes: Total,
    pub queued_messages: Total,
    pub queued_bytes: Total,
    pub retained_bytes: Total,
    /// How many outboxes hold each bulky kept payload, by its address. Nothing is locked under it.
    pub bulk_holders: Mutex<HashMap<usize, usize>>,
    next_owner: AtomicU64,
}

/// A sum that many threads raise and lower.
#[derive(Debug, Default)]
pub struct Total(AtomicUsize);

impl Services {
    pub fn new(
        limits: Limits,
        access: Access,
        store: Arc<Store>,
        counters: Arc<Counters>,
        first_free: OwnerId,
    ) -> Self {
        Self {
            limits,
            access: ArcSwap::from_pointee(access),
            store,
            counters,
            outbox_bytes: Total::default(),
            queued_messages: Total::default(),
            queued_bytes: Total::default(),
            retained_bytes: Total::default(),
            bulk_holders: Mutex::default(),
            next_owner: AtomicU64::new(first_free.0),
        }
    }

    pub fn new_owner(&self) -> OwnerId {
        OwnerId(self.next_owner.fetch_add(1, Relaxed))
    }

    /// Whether the disk can take `size` more bytes of messages. This stops well short of a full
    /// disk, on which the store could not even delete.
    pub fn can_store(&self, size: usize) -> bool {
        let held = self.queued_bytes.get() + self.retained_bytes.get() + size;
        !self.store.is_failing() && held as u64 * DISK_OVERHEAD < self.store.room()
    }
}

impl Total {
    pub fn get(&self) -> usize {
        self.0.load(Relaxed)
    }

    pub fn set(&self, amount: usize) {
        self.0.store(amount, Relaxed);
    }

    pub fn add(&self, amount: usize) {
        self.0.fetch_add(amount, Relaxed);
    }

    pub fn sub(&self, amount: usize) {
        self.0.fetch_sub(amount, Relaxed);
    }
}
