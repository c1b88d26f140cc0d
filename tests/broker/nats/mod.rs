//! NATS clients: against nats-server's answers, with the official client, and beside MQTT clients.

mod access;
mod crossing;
mod limits;
mod official_client;
mod queues;
pub mod raw;
mod scripts;

use crate::{deploy::fixtures::listener, support::Broker};

/// An MQTT and a NATS listener, after `toml`.
pub fn both(toml: &str) -> String {
    format!("{toml}\n{}{}", listener(""), listener("protocol = 'nats'"))
}

fn start() -> Broker {
    Broker::with(&both(""))
}
