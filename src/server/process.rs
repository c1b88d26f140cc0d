//! Settings of the process: open files, and how the allocator treats freed memory.

use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

const TRIM_INTERVAL: Duration = Duration::from_secs(1);

/// Call it before any thread starts.
pub fn prepare() {
    // The usual soft limit of 1,024 is there for select(2). If this fails, accepting says so in time.
    let limit = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
    allocator::keep_freed_memory();
}

/// Hands freed memory back to the system, a second or so after a burst.
pub async fn trim_memory() {
    loop {
        tokio::time::sleep(TRIM_INTERVAL).await;
        allocator::trim();
    }
}

/// Left alone, glibc returns the top of its heap after every write, only to fault it in again, and
/// never returns the middle. Told to wait, it is the pool for outbox buffers.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code, reason = "the allocator has no safe interface")]
mod allocator {
    pub fn keep_freed_memory() {
        // SAFETY: it takes no pointer, and no other thread is allocating.
        unsafe {
            libc::mallopt(libc::M_TRIM_THRESHOLD, 4 << 20);
            libc::mallopt(libc::M_MMAP_THRESHOLD, 2 << 20);
        }
    }

    pub fn trim() {
        // SAFETY: it takes no pointer, and locks each arena that it walks.
        unsafe { libc::malloc_trim(0) };
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
mod allocator {
    pub fn keep_freed_memory() {}

    pub fn trim() {}
}
