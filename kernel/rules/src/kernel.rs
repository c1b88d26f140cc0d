//! The kernel's state as a whole, and the rules that touch all of it.

use crate::{Pid, Priority, Result, Scheduler, Semaphores, events::Events};

/// `H` is an event handler.
pub struct Kernel<H> {
    pub scheduler: Scheduler,
    pub semaphores: Semaphores,
    pub events: Events<H>,
    /// Starts suspended.
    pub broker: Pid,
}

/// What the null process can expect.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outlook {
    Working,
    Finished,
    /// There is work left, and nothing that could wake a process to do it.
    Stuck,
}

impl<H: Copy> Kernel<H> {
    /// Ends a user process, with its subscriptions and its place in any line.
    pub fn kill(&mut self, pid: Pid) -> Result {
        self.scheduler.user(pid)?;
        self.semaphores.forget(pid);
        self.events.forget(pid);
        self.scheduler.remove(pid);
        Ok(())
    }

    /// Whether the last user process has ended, and every event is delivered inside the kernel.
    pub fn is_finished(&self) -> bool {
        self.events.is_drained() && self.scheduler.users().next().is_none()
    }

    pub fn outlook(&self) -> Outlook {
        if self.scheduler.has_work() {
            Outlook::Working
        } else if self.is_finished() {
            Outlook::Finished
        } else {
            Outlook::Stuck
        }
    }
}

impl<H: Copy> Default for Kernel<H> {
    fn default() -> Self {
        let mut scheduler = Scheduler::default();
        let broker = scheduler.create(Priority::BROKER).expect("a new table has room");
        Self { scheduler, semaphores: Semaphores::default(), events: Events::new(broker), broker }
    }
}
