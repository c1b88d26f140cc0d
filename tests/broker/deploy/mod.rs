//! What an operator meets: configuration, TLS, WebSocket, users, ACLs, reloads and monitoring.

mod acl;
mod command_line;
mod configuration;
pub mod fixtures;
mod mosquitto_acl;
mod old_certificates;
mod prometheus;
mod reload;
mod status;
mod tls;
mod users;
mod websocket;
