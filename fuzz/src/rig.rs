//! The one broker that every input meets.

use std::sync::{Arc, LazyLock};

use tokio::runtime::{Builder, Runtime};
use topic16::internals::{Access, Broker, Config, Door, open_store};

use crate::files;

/// It keeps nothing, so that every input finds it in the same state and none waits for the disk.
const LIMITS: &str = "[limits]
max_sessions = 0
max_retained_messages = 0
max_subscriptions = 8
max_topic_depth = 8
receive_maximum = 4";

pub static BROKER: LazyLock<&Broker> = LazyLock::new(|| {
    let Config { data_dir, limits, names, endpoints, .. } = files::configuration(LIMITS).unwrap();
    let counters = Arc::default();
    let (writer, contents) = open_store(&data_dir, Arc::clone(&counters)).unwrap();
    Broker::start(limits, names, &endpoints, Access::default(), writer.store(), contents, counters)
});

pub(crate) static DOOR: LazyLock<Door> = LazyLock::new(|| Door::new(&BROKER, true));

/// For the tasks that deal to shared groups.
pub(crate) static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_current_thread().build().unwrap());

pub(crate) fn run_tasks() {
    RUNTIME.block_on(tokio::task::yield_now());
}
