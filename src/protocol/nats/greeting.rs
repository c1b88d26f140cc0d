//! What the broker says first. Clients wait for it, in clear text, before they start TLS.

use std::{
    net::SocketAddr,
    sync::{
        LazyLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use crate::{
    protocol::Door,
    wire::nats::encode::{self, Info},
};

static SERVER_ID: LazyLock<String> = LazyLock::new(|| format!("TOPIC16{:016X}", fastrand::u64(..)));
static NEXT_CLIENT: AtomicU64 = AtomicU64::new(1);

/// The INFO line for a connection from `client` to `local`.
pub fn greeting(door: &Door, local: SocketAddr, client: SocketAddr, tls_required: bool) -> Vec<u8> {
    let info = Info {
        server_id: &SERVER_ID,
        server_name: "topic16",
        version: env!("CARGO_PKG_VERSION"),
        proto: 1,
        host: local.ip(),
        port: local.port(),
        headers: true,
        max_payload: door.broker.limits().max_packet_size,
        client_id: NEXT_CLIENT.fetch_add(1, Relaxed),
        client_ip: client.ip(),
        // Some clients keep their password to themselves unless they are asked.
        auth_required: !door.admits_anonymous() || door.broker.access().users().is_some(),
        tls_required,
    };
    info.line()
}

/// What follows the greeting at limits.max_connections.
pub fn no_room() -> Vec<u8> {
    encode::error("maximum connections exceeded")
}
