//! Sockets: listening, TLS, WebSocket, and the one loop that drives every connection.

pub mod coalescing;
mod connection;
mod input;
pub mod listener;
pub mod tls;
pub mod websocket;
