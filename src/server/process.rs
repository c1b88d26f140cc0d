//! Settings of the process: open files, and the allocator.

use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const TRIM_INTERVAL: Duration = Duration::from_secs(1);

pub fn prepare() {
    // The usual soft limit of 1,024 is there for select(2). If this fails, accepting says so in time.
    let limit = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
}

/// Hands freed memory back to the system, a second or so after a burst.
pub async fn trim_memory() {
    loop {
        tokio::time::sleep(TRIM_INTERVAL).await;
        mimalloc::collect(true);
    }
}
