//! An MQTT broker that routes on 16-bit addresses.

pub mod config;
