//! The calls that make, steer and end processes.

use xinu_rules::{Pid, Priority, Result};

use crate::{arch::context, system::call};

/// Makes a suspended process that runs `body` and then ends.
pub fn create(name: &str, stack: usize, priority: i16, body: impl FnOnce() + Send + 'static) -> Result<Pid> {
    spawn(name, stack, priority.try_into()?, body)
}

/// Ends a user process, and sends its pid to its parent. Values on its stack are not dropped.
pub fn kill(pid: Pid) -> Result {
    call(|kernel| kernel.kill(pid).map(|()| context::release(pid)))
}

/// Lets a suspended process run, and returns its priority.
pub fn resume(pid: Pid) -> Result<i16> {
    call(|kernel| kernel.scheduler.resume(pid)).map(i16::from)
}

/// Stops a running or ready process until it is resumed, and returns its priority.
pub fn suspend(pid: Pid) -> Result<i16> {
    call(|kernel| kernel.scheduler.suspend(pid)).map(i16::from)
}

pub fn getpid() -> Pid {
    context::running()
}

pub fn getprio(pid: Pid) -> Result<i16> {
    call(|kernel| kernel.scheduler.priority(pid)).map(i16::from)
}

/// Changes a priority, and returns the old one.
pub fn chprio(pid: Pid, priority: i16) -> Result<i16> {
    call(|kernel| kernel.scheduler.set_priority(pid, priority.try_into()?)).map(i16::from)
}

/// Lets the caller's equals run.
pub fn yield_now() {
    call(|kernel| kernel.scheduler.end_turn());
}

pub fn sleepms(milliseconds: u64) {
    call(|kernel| kernel.scheduler.sleep(milliseconds));
}

/// Keeps the caller running, unless it blocks, until as many calls of [`stop_deferring`].
pub fn start_deferring() {
    call(|kernel| kernel.scheduler.start_deferring());
}

pub fn stop_deferring() -> Result {
    call(|kernel| kernel.scheduler.stop_deferring())
}

/// As [`create`], at any priority.
pub fn spawn(
    name: &str,
    stack: usize,
    priority: Priority,
    body: impl FnOnce() + Send + 'static,
) -> Result<Pid> {
    let life = move || {
        body();
        // One of the kernel's own cannot be killed, and so rests instead.
        let _ = kill(getpid()).or_else(|_| suspend(getpid()).map(drop));
    };
    call(|kernel| {
        let pid = kernel.scheduler.create(priority)?;
        context::prepare(pid, name, stack, life).inspect_err(|_| kernel.scheduler.abandon(pid))?;
        Ok(pid)
    })
}
