//! Who runs: strict priority, and round robin among equals.

use alloc::vec::Vec;
use core::mem;

use crate::{
    Error, NPROC, Pid, Priority, Result,
    process::{Process, State},
};

/// The length of a turn, in ticks of a millisecond.
const QUANTUM: u8 = 2;

pub struct Scheduler {
    table: [Process; NPROC],
    current: Pid,
    /// The last runs next.
    ready: Vec<Pid>,
    /// Each with its time to wake; the last wakes first.
    sleepers: Vec<(u64, Pid)>,
    now: u64,
    /// Whether something has happened that may cost the current process the processor.
    contested: bool,
    newest: Pid,
}

impl Scheduler {
    pub fn current(&self) -> Pid {
        self.current
    }

    /// Chooses who runs. If that changes, the caller must switch to the process returned.
    #[must_use]
    pub fn reschedule(&mut self) -> Option<Pid> {
        let Process { state, priority, turn, deferrals, .. } = *self.process(self.current);
        if state == State::Running {
            if deferrals > 0 || !mem::take(&mut self.contested) {
                return None;
            }
            let rival = self.process(*self.ready.last()?).priority;
            if rival < priority {
                return None;
            }
            if rival.is_user() || turn == 0 {
                self.make_ready(self.current);
            } else {
                // The kernel's own work does not cost a process its turn.
                self.process_mut(self.current).state = State::Ready;
                let ahead_of_equals =
                    self.ready.partition_point(|&pid| self.process(pid).priority <= priority);
                self.ready.insert(ahead_of_equals, self.current);
            }
        }
        self.contested = false;
        self.current = self.ready.pop().expect("the null process is always ready");
        self.process_mut(self.current).state = State::Running;
        Some(self.current)
    }

    /// Takes one tick of the clock, which now reads `now` milliseconds.
    pub fn tick(&mut self, now: u64) {
        self.now = now;
        while let Some((_, pid)) = self.sleepers.pop_if(|(wake, _)| *wake <= now) {
            self.make_ready(pid);
        }
        let current = self.process_mut(self.current);
        current.turn = current.turn.saturating_sub(1);
        self.contested |= current.turn == 0;
    }

    /// Adds a suspended child of the current process. Pids go round, so that one is not soon reused.
    pub fn create(&mut self, priority: Priority) -> Result<Pid> {
        let mut pids = (1..=NPROC).map(|step| Pid(((self.newest.index() + step) % NPROC) as u8));
        let pid = pids.find(|&pid| self.living(pid).is_err()).ok_or(Error::TooManyProcesses)?;
        self.newest = pid;
        *self.process_mut(pid) =
            Process { state: State::Suspended, priority, parent: Some(self.current), ..Process::FREE };
        Ok(pid)
    }

    /// Takes back a [`Self::create`] for which there was no stack.
    pub fn abandon(&mut self, pid: Pid) {
        *self.process_mut(pid) = Process::FREE;
    }

    pub fn resume(&mut self, pid: Pid) -> Result<Priority> {
        let Process { state: State::Suspended, priority, .. } = *self.living(pid)? else {
            return Err(Error::WrongState);
        };
        self.make_ready(pid);
        Ok(priority)
    }

    pub fn suspend(&mut self, pid: Pid) -> Result<Priority> {
        // A handler may block the broker this way too, but nobody else may stop it.
        let process = if pid == self.current { self.living(pid)? } else { self.user(pid)? };
        let Process { state: State::Running | State::Ready, priority, .. } = *process else {
            return Err(Error::WrongState);
        };
        self.unlist(pid);
        self.process_mut(pid).state = State::Suspended;
        Ok(priority)
    }

    pub fn priority(&self, pid: Pid) -> Result<Priority> {
        Ok(self.living(pid)?.priority)
    }

    /// Returns the old priority.
    pub fn set_priority(&mut self, pid: Pid, priority: Priority) -> Result<Priority> {
        let Process { state, priority: old, .. } = *self.user(pid)?;
        self.process_mut(pid).priority = priority;
        if state == State::Ready {
            self.wake(pid);
        }
        self.contested = true;
        Ok(old)
    }

    pub fn end_turn(&mut self) {
        self.process_mut(self.current).turn = 0;
        self.contested = true;
    }

    pub fn sleep(&mut self, milliseconds: u64) {
        if milliseconds == 0 { self.end_turn() } else { self.block_for(State::Sleeping, milliseconds) }
    }

    /// Keeps the current process running, unless it blocks, until as many [`Self::stop_deferring`].
    pub fn start_deferring(&mut self) {
        self.process_mut(self.current).deferrals += 1;
    }

    pub fn stop_deferring(&mut self) -> Result {
        let current = self.process_mut(self.current);
        current.deferrals = current.deferrals.checked_sub(1).ok_or(Error::WrongState)?;
        Ok(())
    }

    /// The user processes that have not ended.
    pub fn users(&self) -> impl Iterator<Item = Pid> {
        (0..NPROC as u8).map(Pid).filter(|&pid| self.user(pid).is_ok())
    }

    /// Whether any other process is ready, or will be when enough time has passed.
    pub(crate) fn has_work(&self) -> bool {
        !(self.ready.is_empty() && self.sleepers.is_empty())
    }

    /// Frees a process's place, and sends its pid to its parent.
    pub(crate) fn remove(&mut self, pid: Pid) {
        self.unlist(pid);
        for process in &mut self.table {
            process.parent.take_if(|parent| *parent == pid);
        }
        if let Some(parent) = mem::replace(self.process_mut(pid), Process::FREE).parent {
            // As in XINU, a parent that has an unread message is not told.
            let _ = self.send(parent, pid.0.into());
        }
    }

    pub(crate) fn block(&mut self, state: State) {
        self.process_mut(self.current).state = state;
    }

    pub(crate) fn block_for(&mut self, state: State, milliseconds: u64) {
        let wake = self.now.saturating_add(milliseconds);
        let at = self.sleepers.partition_point(|&(other, _)| other > wake);
        self.sleepers.insert(at, (wake, self.current));
        self.block(state);
    }

    /// Puts a process that is on no list behind its equals, with a whole turn.
    pub(crate) fn make_ready(&mut self, pid: Pid) {
        let process = self.process_mut(pid);
        (process.state, process.turn) = (State::Ready, QUANTUM);
        let priority = process.priority;
        let at = self.ready.partition_point(|&other| self.process(other).priority < priority);
        self.ready.insert(at, pid);
        self.contested = true;
    }

    /// As [`Self::make_ready`], for a process that may be on a list.
    pub(crate) fn wake(&mut self, pid: Pid) {
        self.unlist(pid);
        self.make_ready(pid);
    }

    pub(crate) fn living(&self, pid: Pid) -> Result<&Process> {
        Some(self.process(pid)).filter(|process| process.state != State::Free).ok_or(Error::NoSuchProcess)
    }

    pub(crate) fn user(&self, pid: Pid) -> Result<&Process> {
        Some(self.living(pid)?).filter(|process| process.priority.is_user()).ok_or(Error::KernelProcess)
    }

    pub(crate) fn process(&self, pid: Pid) -> &Process {
        &self.table[pid.index()]
    }

    pub(crate) fn process_mut(&mut self, pid: Pid) -> &mut Process {
        &mut self.table[pid.index()]
    }

    fn unlist(&mut self, pid: Pid) {
        self.ready.retain(|&other| other != pid);
        self.sleepers.retain(|&(_, other)| other != pid);
    }
}

impl Default for Scheduler {
    /// A scheduler whose only process, the null one, is running.
    fn default() -> Self {
        let mut table = [Process::FREE; NPROC];
        table[Pid::NULL.index()].state = State::Running;
        Self {
            table,
            current: Pid::NULL,
            ready: Vec::with_capacity(NPROC),
            sleepers: Vec::with_capacity(NPROC),
            now: 0,
            contested: false,
            newest: Pid::NULL,
        }
    }
}
