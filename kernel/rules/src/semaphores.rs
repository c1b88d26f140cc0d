//! Counting semaphores, whose waiters are released in the order in which they came.

use alloc::collections::VecDeque;

use crate::{Error, Pid, Result, Scheduler, process::State};

/// The size of the semaphore table.
pub const NSEM: usize = 100;

/// The number of a semaphore, checked at each use.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Sid(pub i32);

pub struct Semaphores {
    table: [Option<Semaphore>; NSEM],
    next: usize,
}

/// It has permits or waiters, never both.
struct Semaphore {
    permits: i32,
    waiters: VecDeque<Pid>,
}

impl Semaphores {
    pub fn create(&mut self, count: i32) -> Result<Sid> {
        let semaphore = Semaphore::new(count)?;
        let mut places = (self.next..NSEM).chain(0..self.next);
        let at = places.find(|&at| self.table[at].is_none()).ok_or(Error::TooManySemaphores)?;
        self.table[at] = Some(semaphore);
        self.next = at + 1;
        Ok(Sid(at as i32))
    }

    /// The permits left, or minus the number of waiters.
    pub fn count(&mut self, sid: Sid) -> Result<i32> {
        self.get(sid).map(|semaphore| semaphore.permits - semaphore.waiters.len() as i32)
    }

    pub fn wait(&mut self, scheduler: &mut Scheduler, sid: Sid) -> Result {
        let semaphore = self.get(sid)?;
        if semaphore.permits > 0 {
            semaphore.permits -= 1;
        } else {
            semaphore.waiters.push_back(scheduler.current());
            scheduler.block(State::Waiting);
        }
        Ok(())
    }

    /// Releases `count` waiters, and keeps as permits what is left over.
    pub fn signal(&mut self, scheduler: &mut Scheduler, sid: Sid, count: i32) -> Result {
        let after = self.count(sid)?.checked_add(count).filter(|_| count >= 0).ok_or(Error::BadArgument)?;
        let Semaphore { permits, waiters } = self.get(sid)?;
        waiters.drain(..waiters.len().min(count as usize)).for_each(|pid| scheduler.make_ready(pid));
        *permits = after.max(0);
        Ok(())
    }

    /// Releases every waiter, and starts again at `count`.
    pub fn reset(&mut self, scheduler: &mut Scheduler, sid: Sid, count: i32) -> Result {
        let old = core::mem::replace(self.get(sid)?, Semaphore::new(count)?);
        old.waiters.into_iter().for_each(|pid| scheduler.make_ready(pid));
        Ok(())
    }

    /// Releases every waiter, and frees the number.
    pub fn delete(&mut self, scheduler: &mut Scheduler, sid: Sid) -> Result {
        self.reset(scheduler, sid, 0)?;
        self.table[sid.0 as usize] = None;
        Ok(())
    }

    pub(crate) fn forget(&mut self, pid: Pid) {
        for semaphore in self.table.iter_mut().flatten() {
            semaphore.waiters.retain(|&waiter| waiter != pid);
        }
    }

    fn get(&mut self, sid: Sid) -> Result<&mut Semaphore> {
        let place = usize::try_from(sid.0).ok().and_then(|at| self.table.get_mut(at));
        place.and_then(Option::as_mut).ok_or(Error::NoSuchSemaphore)
    }
}

impl Default for Semaphores {
    fn default() -> Self {
        Self { table: [const { None }; NSEM], next: 0 }
    }
}

impl Semaphore {
    fn new(permits: i32) -> Result<Self> {
        if permits < 0 { Err(Error::BadArgument) } else { Ok(Self { permits, waiters: VecDeque::new() }) }
    }
}
