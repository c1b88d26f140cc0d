//! Drives the real binary from outside, with real clients. Each module is one theme.

pub mod support;

mod stock_clients;
