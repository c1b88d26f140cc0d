//! The measurements that a shape can take of a running broker.

mod flood;
mod latency;
mod memory;
mod mesh;
mod operator;
mod retained;
mod stage;
mod storm;
mod traffic;

use std::time::Duration;

use anyhow::Result;

use crate::{broker::Broker, figure::Readings};
pub use storm::Bystanders;
pub use traffic::Traffic;

/// A run is preceded by this fraction of its length, unmeasured.
const WARM_UP: f64 = 0.15;

pub enum Probe {
    Flood(Traffic),
    Latency,
    Pings,
    Memory,
    Retained,
    /// Of this many retained messages.
    Replay(usize),
    /// This many at a time.
    Connect(usize),
    /// To this many filters.
    Subscribe(usize),
    Visit(Bystanders),
    StartUp,
    /// On this many clients.
    Reports(usize),
    /// With this many messages a write.
    Stage(usize),
    Hop(Traffic),
    Join,
}

impl Probe {
    pub fn needs_mesh(&self) -> bool {
        matches!(self, Self::Hop(_) | Self::Join)
    }

    pub fn run(&self, broker: &mut Broker, length: Duration) -> Result<Readings> {
        let warm_up = length.mul_f64(WARM_UP);
        match self {
            Self::Flood(traffic) => flood::measure(broker, traffic, warm_up, length),
            Self::Latency => latency::measure(broker, warm_up, length),
            Self::Pings => latency::measure_pings(broker, length),
            Self::Memory => memory::measure(broker),
            Self::Hop(traffic) => mesh::measure_hop(broker, traffic, warm_up, length),
            Self::Join => mesh::measure_join(broker),
            Self::Stage(batch) => stage::measure(broker, *batch, warm_up, length),
            Self::Retained => retained::measure(broker),
            Self::Replay(count) => retained::measure_replay(broker, *count, length),
            Self::Connect(count) => storm::measure_connects(broker, *count, length),
            Self::Subscribe(count) => storm::measure_subscriptions(broker, *count),
            Self::Visit(bystanders) => storm::measure_visits(broker, bystanders, length),
            Self::StartUp => operator::measure_start(broker),
            Self::Reports(clients) => operator::measure_reports(broker, *clients),
        }
    }
}
