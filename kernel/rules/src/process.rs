//! A process, as the scheduler sees it.

use core::fmt;

use crate::{Error, Result};

/// The size of the process table, the kernel's own processes included.
pub const NPROC: usize = 100;

/// A place in the process table, which may be empty.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Pid(pub(crate) u8);

impl Pid {
    /// The process that boots the machine, and then runs whenever no other can.
    pub const NULL: Self = Self(0);

    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

impl TryFrom<i32> for Pid {
    type Error = Error;

    fn try_from(pid: i32) -> Result<Self> {
        u8::try_from(pid).ok().map(Self).filter(|pid| pid.index() < NPROC).ok_or(Error::NoSuchProcess)
    }
}

impl From<Pid> for i32 {
    fn from(pid: Pid) -> Self {
        pid.0.into()
    }
}

impl fmt::Display for Pid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Higher runs first. The kernel's own priorities lie outside what a program can ask for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Priority(u16);

impl Priority {
    pub const NULL: Self = Self(0);
    pub const MAIN: Self = Self(20);
    pub const LINK: Self = Self(0x8000);
    pub const BROKER: Self = Self(0x8001);

    pub(crate) fn is_user(self) -> bool {
        Self::NULL < self && self < Self::LINK
    }
}

impl TryFrom<i16> for Priority {
    type Error = Error;

    fn try_from(priority: i16) -> Result<Self> {
        if priority < 1 { Err(Error::BadArgument) } else { Ok(Self(priority.cast_unsigned())) }
    }
}

impl From<Priority> for i16 {
    fn from(priority: Priority) -> Self {
        priority.0.try_into().unwrap_or(Self::MAX)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum State {
    Free,
    Running,
    Ready,
    Suspended,
    Sleeping,
    Receiving,
    /// On a semaphore, or for room in the event queue.
    Waiting,
    /// The broker, with no event to deliver.
    Idle,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Process {
    pub state: State,
    pub priority: Priority,
    pub parent: Option<Pid>,
    pub message: Option<u32>,
    /// Ticks left before an equal gets the processor.
    pub turn: u8,
    pub deferrals: u32,
}

impl Process {
    pub const FREE: Self = Self {
        state: State::Free,
        priority: Priority::NULL,
        parent: None,
        message: None,
        turn: 0,
        deferrals: 0,
    };
}
