//! The calls on semaphores.

use xinu_rules::{Result, Sid};

use crate::system::call;

pub fn semcreate(count: i32) -> Result<Sid> {
    call(|kernel| kernel.semaphores.create(count))
}

/// Deletes a semaphore, and releases its waiters.
pub fn semdelete(sid: Sid) -> Result {
    call(|kernel| kernel.semaphores.delete(&mut kernel.scheduler, sid))
}

/// Sets a semaphore's count, and releases its waiters.
pub fn semreset(sid: Sid, count: i32) -> Result {
    call(|kernel| kernel.semaphores.reset(&mut kernel.scheduler, sid, count))
}

/// The count, which is negative by the number of waiters if there are any.
pub fn semcount(sid: Sid) -> Result<i32> {
    call(|kernel| kernel.semaphores.count(sid))
}

pub fn wait(sid: Sid) -> Result {
    call(|kernel| kernel.semaphores.wait(&mut kernel.scheduler, sid))
}

pub fn signal(sid: Sid) -> Result {
    signaln(sid, 1)
}

/// Signals `count` times, with no switch of process in between.
pub fn signaln(sid: Sid, count: i32) -> Result {
    call(|kernel| kernel.semaphores.signal(&mut kernel.scheduler, sid, count))
}
