//! An MQTT broker that routes on 16-bit addresses. This library is the `topic16` program.
//!
//! Data flows one way, and so do imports: transport, protocol, broker, and below them the store, the
//! wire formats, access rules and configuration.

#![cfg_attr(
    feature = "internals",
    allow(unfulfilled_lint_expectations, reason = "exported code is not dead")
)]

mod access;
mod broker;
pub mod cli;
mod clock;
mod config;
#[cfg(feature = "mesh")]
mod mesh;
mod message;
mod metrics;
mod path;
mod protocol;
mod server;
mod store;
mod transport;
mod wire;

/// What the targets in `fuzz/` drive.
#[cfg(feature = "internals")]
pub mod internals {
    pub use crate::{
        access::{Access, Hash, Identity, Users},
        broker::{Broker, Sending},
        config::{Auth, Config, Error, Source, TextFile},
        path::{Filter, is_unprintable, matches},
        protocol::{Door, Ending, Intake, Protocol, Visitor, mqtt::Mqtt, nats::Nats},
        store::open as open_store,
        wire::{Dialect, mqtt, nats},
    };
}
