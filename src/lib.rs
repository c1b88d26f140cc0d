//! An MQTT broker that routes on 16-bit addresses. This library is the `topic16` program.
//!
//! Data flows one way, and so do imports: transport, protocol, broker, and below them the store, the
//! wire formats, access rules and configuration.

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
