//! The broker's settings, checked: holding a [`Config`] proves that every value is in range.

mod endpoints;
mod error;
mod limits;
mod mesh;
mod setting;
mod source;
#[cfg(test)]
mod tests;
mod text_file;

use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4};
use std::path::PathBuf;

use topic16_core::Names;

pub use endpoints::Endpoints;
pub use error::Error;
pub use limits::Limits;
pub use mesh::Mesh;
pub use source::Source;
pub use text_file::TextFile;

/// Where MQTT is served when no listener is set.
pub const DEFAULT_LISTEN: SocketAddr = SocketAddr::V4(SocketAddrV4::new(Ipv4Addr::LOCALHOST, 1883));

/// Where metrics and status are served by default.
pub const DEFAULT_HTTP: SocketAddr = SocketAddr::V4(SocketAddrV4::new(Ipv4Addr::LOCALHOST, 9883));

#[derive(Debug, Clone)]
pub struct Config {
    pub data_dir: PathBuf,
    pub workers: usize,
    /// Never empty.
    pub listeners: Vec<Listener>,
    pub http: SocketAddr,
    pub auth: Auth,
    /// The pinned names, and no leases.
    pub names: Names,
    pub limits: Limits,
    pub mesh: Option<Mesh>,
    pub endpoints: Endpoints,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Listener {
    pub bind: SocketAddr,
    pub protocol: Protocol,
    pub tls: Option<Tls>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Protocol {
    Mqtt,
    /// MQTT inside WebSocket frames.
    Websocket,
    Nats,
}

/// The PEM files of a TLS listener.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tls {
    pub cert: PathBuf,
    pub key: PathBuf,
    /// When set, every client must show a certificate that one of these authorities signed.
    pub client_ca: Option<PathBuf>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Auth {
    pub password_file: Option<PathBuf>,
    pub acl_file: Option<PathBuf>,
    pub allow_anonymous: Option<bool>,
}

impl Listener {
    /// MQTT over plain TCP.
    pub fn plain(bind: SocketAddr) -> Self {
        Self { bind, protocol: Protocol::Mqtt, tls: None }
    }

    pub fn requires_certificates(&self) -> bool {
        self.tls.as_ref().is_some_and(|tls| tls.client_ca.is_some())
    }

    /// What a client's URL for this listener starts with.
    pub fn scheme(&self) -> &'static str {
        match (self.protocol, &self.tls) {
            (Protocol::Mqtt, None) => "mqtt",
            (Protocol::Mqtt, Some(_)) => "mqtts",
            (Protocol::Websocket, None) => "ws",
            (Protocol::Websocket, Some(_)) => "wss",
            (Protocol::Nats, None) => "nats",
            (Protocol::Nats, Some(_)) => "nats+tls",
        }
    }
}

impl Auth {
    /// Whether a client that no password or certificate vouches for may connect to `listener`.
    pub fn admits_anonymous(&self, listener: &Listener) -> bool {
        self.allow_anonymous.unwrap_or(is_loopback(listener.bind) && self.password_file.is_none())
    }
}

/// An IPv4 address counts in its IPv6 form too.
pub fn is_loopback(address: SocketAddr) -> bool {
    address.ip().to_canonical().is_loopback()
}
