//! A shared group's QoS 1 and 2 messages. Each stays the group's until a member acknowledges it,
//! so a member that dies takes nothing with it.

use std::{
    sync::{Arc, OnceLock},
    task::Waker,
};

use compact_str::CompactString;
use parking_lot::{Mutex, MutexGuard};

use super::{
    losses::Losses,
    queue::{Entry, Queue},
    services::Services,
};
use crate::{
    metrics::Loss,
    store::{Change, Owner, OwnerId, QueueSummary},
};

pub struct Backlog {
    /// `$share/NAME/FILTER`.
    pub filter: CompactString,
    /// Wakes the task that deals what had to wait.
    pub dealer: OnceLock<Waker>,
    services: &'static Services,
    owner: OwnerId,
    state: Mutex<BacklogState>,
}

pub struct BacklogState {
    pub queue: Queue,
    /// How many messages are out with members.
    pub lent: usize,
    pub is_closed: bool,
    losses: Losses,
}

/// A message that a member has, and has not acknowledged.
#[must_use]
pub struct Loan {
    pub backlog: Arc<Backlog>,
    pub entry: Entry,
}

impl Backlog {
    pub fn new(services: &'static Services, filter: &str) -> Arc<Self> {
        let owner = services.new_owner();
        Self::with_queue(services, filter, owner, Queue::new(services, owner, false, QueueSummary::default()))
    }

    pub fn restore(
        services: &'static Services,
        filter: &str,
        owner: OwnerId,
        stored: QueueSummary,
    ) -> Arc<Self> {
        Self::with_queue(services, filter, owner, Queue::new(services, owner, true, stored))
    }

    pub fn lock(&self) -> MutexGuard<'_, BacklogState> {
        self.state.lock()
    }

    /// From its first persistent member on, a group's messages survive a restart.
    pub fn make_durable(&self) {
        if !std::mem::replace(&mut self.lock().queue.durable, true) {
            self.services.store.write(Change::Owner(self.owner, Owner::Share(self.filter.clone())));
        }
    }

    pub fn wake_dealer(&self) {
        if let Some(dealer) = self.dealer.get() {
            dealer.wake_by_ref();
        }
    }

    /// Ends the group, whose last member has left.
    pub fn close(&self) {
        let mut state = self.lock();
        state.is_closed = true;
        let waiting = state.queue.discard() - state.lent;
        self.lose(&mut state, Loss::Disconnected, waiting);
        self.wake_dealer();
    }

    pub fn lose(&self, state: &mut BacklogState, loss: Loss, messages: usize) {
        state.losses.record(self.services, format_args!("shared group {:?}", self.filter), loss, messages);
    }

    fn with_queue(services: &'static Services, filter: &str, owner: OwnerId, queue: Queue) -> Arc<Self> {
        let state = Mutex::new(BacklogState { queue, lent: 0, is_closed: false, losses: Losses::default() });
        Arc::new(Self { filter: filter.into(), dealer: OnceLock::new(), services, owner, state })
    }
}

impl Loan {
    /// The member has acknowledged it.
    pub fn settle(self) {
        let mut state = self.backlog.lock();
        state.lent -= 1;
        if !state.is_closed {
            state.queue.settle(self.entry);
        }
    }

    /// The member has gone, so another gets it.
    pub fn give_back(self) {
        let mut state = self.backlog.lock();
        state.lent -= 1;
        if state.is_closed {
            self.backlog.lose(&mut state, Loss::Disconnected, 1);
        } else {
            state.queue.put_back(self.entry);
            self.backlog.wake_dealer();
        }
    }
}
