//! What the targets share: a real broker in this process, connections to it, and files for it to read.

mod checks;
pub mod files;
mod line;
mod output;
mod rig;

pub use checks::{assert_idle, assert_split_makes_no_difference};
pub use line::Line;
pub use output::{mqtt_packets, nats_operations};
pub use rig::BROKER;
