//! Where the broker leaves changes for the writer, and learns that they are on disk.

use std::{
    mem,
    ops::Range,
    sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    task::Waker,
    time::Duration,
};

use parking_lot::{Condvar, Mutex};
use tokio::sync::oneshot;

use super::{
    changes::Changes,
    records::{Change, OwnerId, Page},
};

/// How long changes that nobody waits for may gather.
const LAZY_DELAY: Duration = Duration::from_millis(200);
/// Beyond this, those who add changes should wait for the disk.
const CONGESTED_WEIGHT: usize = 24 << 20;

/// The number of the commit that holds a change. The default is always durable.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket(u64);

/// The broker's side of the store. No method waits for the disk.
#[derive(Debug, Default)]
pub struct Store {
    pending: Mutex<Pending>,
    work: Condvar,
    durable: AtomicU64,
    failing: AtomicBool,
    congested: AtomicBool,
    room: AtomicU64,
}

/// Keeps the next commit open, so that all changes made meanwhile reach the disk together.
#[must_use]
pub struct Hold<'a>(&'a Store);

/// One task's wait for commits.
#[derive(Debug, Default)]
pub struct Watch {
    awaited: Option<(Ticket, Waker)>,
}

/// What the writer does in one round.
pub(super) struct Round {
    pub ticket: Ticket,
    pub changes: Changes,
    pub reads: Vec<Read>,
    pub is_last: bool,
}

#[derive(Debug)]
pub(super) struct Read {
    pub owner: OwnerId,
    pub positions: Range<u64>,
    pub reply: oneshot::Sender<Page>,
}

#[derive(Debug, Default)]
struct Pending {
    /// How many rounds the writer has taken.
    taken: u64,
    changes: Changes,
    reads: Vec<Read>,
    waiters: Vec<(Ticket, Waker)>,
    holds: usize,
    urgent: bool,
    stopping: bool,
}

impl Store {
    /// Has the change written soon, or at once if somebody waits for its ticket.
    pub fn write(&self, change: Change) -> Ticket {
        let mut pending = self.pending.lock();
        let was_empty = pending.changes.is_empty();
        pending.changes.add(change);
        let is_congested = pending.changes.weight > CONGESTED_WEIGHT;
        if is_congested {
            self.congested.store(true, SeqCst);
            pending.urgent = true;
        }
        if was_empty || is_congested {
            self.work.notify_one();
        }
        Ticket(pending.taken + 1)
    }

    /// Reads from a queue, after every change made so far.
    pub fn read(&self, owner: OwnerId, positions: Range<u64>) -> oneshot::Receiver<Page> {
        let (reply, page) = oneshot::channel();
        let mut pending = self.pending.lock();
        pending.reads.push(Read { owner, positions, reply });
        pending.urgent = true;
        self.work.notify_one();
        page
    }

    pub fn hold(&self) -> Hold<'_> {
        self.pending.lock().holds += 1;
        Hold(self)
    }

    /// A ticket that covers every change made so far.
    pub fn latest(&self) -> Ticket {
        let pending = self.pending.lock();
        Ticket(pending.taken + u64::from(!pending.changes.is_empty()))
    }

    pub fn is_durable(&self, ticket: Ticket) -> bool {
        ticket.0 <= self.durable.load(SeqCst)
    }

    /// Whether the last commit failed. Its changes are kept, and tried again.
    pub fn is_failing(&self) -> bool {
        self.failing.load(SeqCst)
    }

    /// Whether changes come faster than the disk takes them.
    pub fn is_congested(&self) -> bool {
        self.congested.load(SeqCst) && !self.is_failing()
    }

    /// The size that the file could reach on its disk.
    pub fn room(&self) -> u64 {
        self.room.load(SeqCst)
    }

    pub(super) fn set_room(&self, room: Option<u64>) {
        self.room.store(room.unwrap_or(u64::MAX), SeqCst);
    }

    pub(super) fn stop(&self) {
        self.pending.lock().stopping = true;
        self.work.notify_one();
    }

    /// Blocks the writer until there is work, or for `idle`.
    pub(super) fn next_round(&self, idle: Duration) -> Round {
        let mut pending = self.pending.lock();
        let is_calm = |pending: &mut Pending| !pending.urgent && !pending.stopping;
        if self.is_failing() {
            self.work.wait_while_for(&mut pending, |pending| !pending.stopping, idle);
        } else {
            self.work.wait_while_for(
                &mut pending,
                |pending| is_calm(pending) && pending.changes.is_empty(),
                idle,
            );
            self.work.wait_while_for(&mut pending, is_calm, LAZY_DELAY);
        }
        pending.urgent = true;
        self.work.wait_while(&mut pending, |pending| pending.holds > 0);
        pending.urgent = false;
        pending.taken += 1;
        self.congested.store(false, SeqCst);
        Round {
            ticket: Ticket(pending.taken),
            changes: mem::take(&mut pending.changes),
            reads: mem::take(&mut pending.reads),
            is_last: pending.stopping,
        }
    }

    pub(super) fn committed(&self, ticket: Ticket) {
        let mut pending = self.pending.lock();
        self.durable.store(ticket.0, SeqCst);
        self.failing.store(false, SeqCst);
        let served: Vec<_> = pending.waiters.extract_if(.., |(awaited, _)| *awaited <= ticket).collect();
        drop(pending);
        served.into_iter().for_each(|(_, waker)| waker.wake());
    }

    /// Tells the waiters, who stay listed in case a later try succeeds.
    pub(super) fn failed(&self) {
        let pending = self.pending.lock();
        self.failing.store(true, SeqCst);
        pending.waiters.iter().for_each(|(_, waker)| waker.wake_by_ref());
    }
}

impl Watch {
    /// Whether `ticket` is durable. If not, hurries its commit, and has `waker` woken when that ends.
    pub fn poll(&mut self, store: &Store, ticket: Ticket, waker: &Waker) -> bool {
        if store.is_durable(ticket) {
            return true;
        }
        if self
            .awaited
            .as_ref()
            .is_some_and(|(awaited, listed)| *awaited == ticket && listed.will_wake(waker))
        {
            return false;
        }
        self.awaited = Some((ticket, waker.clone()));
        let mut pending = store.pending.lock();
        if store.is_durable(ticket) {
            return true;
        }
        pending.waiters.push((ticket, waker.clone()));
        if ticket.0 > pending.taken && !mem::replace(&mut pending.urgent, true) {
            store.work.notify_one();
        }
        false
    }
}

impl Drop for Hold<'_> {
    fn drop(&mut self) {
        let mut pending = self.0.pending.lock();
        pending.holds -= 1;
        if pending.holds == 0 && pending.urgent {
            self.0.work.notify_one();
        }
    }
}
