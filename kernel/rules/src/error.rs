//! Why a system call fails.

pub type Result<T = ()> = core::result::Result<T, Error>;

/// What C sees as `SYSERR`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("an argument is out of range")]
    BadArgument,
    #[error("no such process")]
    NoSuchProcess,
    #[error("the process belongs to the kernel")]
    KernelProcess,
    #[error("the process is not in a state that allows this")]
    WrongState,
    #[error("the process table is full")]
    TooManyProcesses,
    #[error("no such semaphore")]
    NoSuchSemaphore,
    #[error("the semaphore table is full")]
    TooManySemaphores,
    #[error("the process has an unread message")]
    MessagePending,
    #[error("not enough memory")]
    OutOfMemory,
    #[error("the address has eight subscribers")]
    AddressFull,
    #[error("the process does not subscribe to the address")]
    NotSubscribed,
    #[error("the event queue is full, and a handler cannot wait for itself")]
    QueueFull,
}
