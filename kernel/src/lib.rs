//! An x86-64 kernel with XINU's interface, which routes events with `topic16-core`.
//!
//! The rules are in `xinu-rules`. This crate joins them to the machine (`arch`) and to programs: Rust
//! calls what is exported here, and C the same through `c`. Only those two modules hold unsafe code.

#![no_std]

extern crate alloc;

#[expect(unsafe_code)]
mod arch;
#[expect(unsafe_code)]
mod c;
mod console;
mod events;
mod link;
mod memory;
mod messages;
mod processes;
mod semaphores;
mod start;
mod system;

pub use console::{getc, print, putc};
pub use events::{publish, subscribe, unsubscribe};
pub use memory::{freemem, getmem};
pub use messages::{receive, recvclr, recvtime, send};
pub use processes::{
    chprio, create, getpid, getprio, kill, resume, sleepms, start_deferring, stop_deferring, suspend,
    yield_now,
};
pub use semaphores::{semcount, semcreate, semdelete, semreset, signal, signaln, wait};
pub use topic16_core::Topic16;
pub use xinu_rules::{Error, Pid, Result, Sid};
