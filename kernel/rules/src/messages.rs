//! Messages: each process has room for one word.

use crate::{Error, Pid, Result, Scheduler, process::State};

impl Scheduler {
    pub fn send(&mut self, pid: Pid, message: u32) -> Result {
        if self.living(pid)?.message.is_some() {
            return Err(Error::MessagePending);
        }
        let process = self.process_mut(pid);
        process.message = Some(message);
        if process.state == State::Receiving {
            self.wake(pid);
        }
        Ok(())
    }

    /// Blocks the current process until it has a message, or the timeout in milliseconds has passed.
    pub fn await_message(&mut self, timeout: Option<u64>) {
        if self.process(self.current()).message.is_some() {
            return;
        }
        match timeout {
            Some(milliseconds) => self.block_for(State::Receiving, milliseconds),
            None => self.block(State::Receiving),
        }
    }

    pub fn take_message(&mut self) -> Option<u32> {
        self.process_mut(self.current()).message.take()
    }
}
