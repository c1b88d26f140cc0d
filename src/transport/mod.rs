//! Sockets: listening, TLS, WebSocket, and the one loop that drives every connection.

mod connection;
mod input;
pub mod listener;
pub mod tls;
pub mod websocket;
