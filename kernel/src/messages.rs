//! The calls on messages.

use xinu_rules::{Pid, Result};

use crate::system::call;

/// Fails if the process has yet to receive the message before.
pub fn send(pid: Pid, message: u32) -> Result {
    call(|kernel| kernel.scheduler.send(pid, message))
}

/// Waits for a message.
pub fn receive() -> u32 {
    call(|kernel| kernel.scheduler.await_message(None));
    recvclr().expect("only a message ends this wait")
}

/// Waits for a message, but not for longer than `milliseconds`.
pub fn recvtime(milliseconds: u64) -> Option<u32> {
    call(|kernel| kernel.scheduler.await_message(Some(milliseconds)));
    recvclr()
}

/// Takes the caller's message, if it has one.
pub fn recvclr() -> Option<u32> {
    call(|kernel| kernel.scheduler.take_message())
}
