//! Sockets: listening, TLS, WebSocket, and the one loop that drives every connection.

mod coalescing;
mod connection;
mod input;
pub mod listener;
mod stream;
pub mod tls;
pub mod websocket;
pub mod workers;
