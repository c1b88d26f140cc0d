//! Letting input gather while many publishers feed one reader, as a network card coalesces interrupts.
//!
//! A worker that keeps up with such a load spends its time on a wait and a write for every read or two.
//! A short nap lets one wait and one write serve them all. It naps only when it has nothing to do, and
//! only for as long as naps turn out to pay.

use std::{cell::Cell, thread, time::Duration};

/// The kernel's timer slack doubles it.
const NAP: Duration = Duration::from_micros(50);
/// A nap has paid if this many reads follow it.
const READS_THAT_PAY: u32 = 8;
/// After a nap that did not pay, this many are not taken.
const NAPS_FORGONE: u32 = 1000;

thread_local! {
    static WORKER: Cell<Worker> = const { Cell::new(Worker::RESTED) };
}

#[derive(Debug, Clone, Copy)]
struct Worker {
    wants_nap: bool,
    has_napped: bool,
    /// Since it was last idle.
    reads: u32,
    forgoes: u32,
}

/// A connection had input.
pub fn note_read() {
    WORKER.with(|cell| cell.update(|worker| Worker { reads: worker.reads.saturating_add(1), ..worker }));
}

/// A connection gathered from several reads, then ran dry and had to write little.
pub fn note_thin_write() {
    WORKER.with(|cell| cell.update(|worker| Worker { wants_nap: true, ..worker }));
}

/// The runtime calls it when a worker has no task to run.
pub fn before_idling() {
    let worker = WORKER.get().idle();
    WORKER.set(worker);
    if worker.has_napped {
        thread::sleep(NAP);
    }
}

impl Worker {
    const RESTED: Self = Self { wants_nap: false, has_napped: false, reads: 0, forgoes: 0 };

    fn idle(self) -> Self {
        let forgoes =
            if self.has_napped && self.reads < READS_THAT_PAY { NAPS_FORGONE } else { self.forgoes };
        let has_napped = self.wants_nap && forgoes == 0;
        Self { has_napped, forgoes: forgoes.saturating_sub(self.wants_nap.into()), ..Self::RESTED }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn naps_in(rounds: usize, wants_nap: bool, reads: u32) -> usize {
        let next = |worker: &Worker| Some(Worker { wants_nap, reads, ..*worker }.idle());
        std::iter::successors(Some(Worker::RESTED), next)
            .skip(1)
            .take(rounds)
            .filter(|worker| worker.has_napped)
            .count()
    }

    #[test]
    fn a_worker_naps_only_for_thin_writes_and_only_while_it_pays() {
        assert_eq!(naps_in(3000, false, 100), 0);
        assert_eq!(naps_in(3000, true, READS_THAT_PAY), 3000);
        assert_eq!(naps_in(3000, true, READS_THAT_PAY - 1), 3);
    }
}
