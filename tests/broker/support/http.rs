//! Just enough HTTP to read a page.

use std::io::{Read, Write};
use std::net::SocketAddr;

use super::Client;

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    /// The status line and headers.
    pub head: String,
    pub body: String,
}

/// Speaks HTTP/1.0, so that the body is never chunked and ends with the connection.
pub fn http_get(address: SocketAddr, path: &str) -> Response {
    let mut socket = Client::dial(address);
    socket.write_all(format!("GET {path} HTTP/1.0\r\nHost: {address}\r\n\r\n").as_bytes()).unwrap();
    let mut text = String::new();
    socket.read_to_string(&mut text).unwrap();
    let (head, body) = text.split_once("\r\n\r\n").expect("an HTTP response");
    let status = head.split(' ').nth(1).unwrap().parse().unwrap();
    Response { status, head: head.into(), body: body.into() }
}
