//! The kernel's rules: who runs, who waits, and who hears an event. Nothing here touches the machine.
//!
//! A call that blocks only marks the current process as waiting. The machine then asks
//! [`Scheduler::reschedule`] whom to switch to.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

mod error;
mod event;
pub mod events;
mod free_list;
mod kernel;
pub mod link;
mod messages;
mod process;
mod scheduler;
mod semaphores;
mod settings;

pub use error::{Error, Result};
pub use event::Event;
pub use free_list::FreeList;
pub use kernel::{Kernel, Outlook};
pub use process::{NPROC, Pid, Priority};
pub use scheduler::Scheduler;
pub use semaphores::{NSEM, Semaphores, Sid};
pub use settings::{BadSetting, Settings};
