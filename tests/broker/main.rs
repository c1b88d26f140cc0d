//! Drives the real binary from outside, with real clients. Each module is one theme.

pub mod support;

mod addresses;
mod broadcasts;
mod churn;
mod connecting;
mod crash;
mod deploy;
mod full_disk;
mod leaving;
mod limits;
mod malformed;
#[cfg(feature = "mesh")]
mod mesh;
mod nats;
mod properties;
mod qos;
mod queues;
mod reporting;
mod retained;
mod routing;
mod sessions;
mod shared;
mod slow_subscribers;
mod soak;
mod stages;
mod stock_clients;
mod store;
mod wills;
