//! Events on their way from `publish` to the link.

use alloc::collections::VecDeque;
use core::mem;

use topic16_core::Names;

use crate::Event;

/// How many events may wait for the link. Newer ones are counted and not sent.
pub const OUTBOX: usize = 1 << 18;

pub struct Outbox {
    names: Names,
    events: VecDeque<Event>,
    dropped: u64,
}

impl Outbox {
    pub fn new(names: Names) -> Self {
        Self { names, events: VecDeque::with_capacity(OUTBOX), dropped: 0 }
    }

    pub fn take(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    pub fn is_empty(&self) -> bool {
        self.events.is_empty()
    }

    /// How many events found no room since the last call.
    pub fn take_dropped(&mut self) -> u64 {
        mem::take(&mut self.dropped)
    }

    /// Keeps an event if its address is pinned. It never waits.
    pub(crate) fn offer(&mut self, event: Event) {
        let Event { address, .. } = event;
        if self.names.topic_name(address.topic()).and(self.names.group_name(address.group())).is_none() {
            return;
        }
        if self.events.len() < OUTBOX { self.events.push_back(event) } else { self.dropped += 1 }
    }
}
