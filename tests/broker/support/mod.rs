//! What every test needs: a broker to start, clients to talk to it, and patience.

mod broker;
mod client;
mod codec;
mod http;
mod login;
mod message;
mod mosquitto;
pub mod packets;
mod process;
mod setup;

use std::thread::sleep;
use std::time::{Duration, Instant};

pub use broker::Broker;
pub use client::{Client, Welcome};
pub use codec::{Reply, Version, encode, frame, string};
pub use http::{Response, http_get};
pub use login::Login;
pub use message::Message;
pub use mosquitto::{MosquittoSub, mosquitto_pub, try_mosquitto_pub};
pub use mqtt_proto::v5::{Packet, RetainHandling, SubscriptionOptions};
pub use process::Process;
pub use rustix::process::{Resource, Signal};
pub use setup::{Setup, topic16};

/// How long to wait for something that must happen. Only a failing test ever waits this long.
pub const PATIENCE: Duration = Duration::from_secs(40);

pub const VERSIONS: [Version; 3] = [Version::V310, Version::V311, Version::V500];

pub const KIB: usize = 1 << 10;
pub const MIB: usize = 1 << 20;

/// Polls until `holds` is true, and fails the test with `what` if it never is.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        sleep(Duration::from_millis(10).max(start.elapsed() / 20));
    }
}

/// A number from the environment, so that a seeded test can be run longer or with another seed.
pub fn knob(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |text| text.parse().expect("a whole number"))
}
