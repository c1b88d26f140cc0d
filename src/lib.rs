//! An MQTT broker that routes on 16-bit addresses.

pub mod access;
pub mod cli;
pub mod config;
pub mod transport;
