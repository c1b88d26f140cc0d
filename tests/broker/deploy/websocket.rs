//! WebSocket listeners, against Paho and against frames cut where packets are not.

use std::io::{self, Read, Write};
use std::net::TcpStream;

use tokio_tungstenite::tungstenite::{self, Bytes, ClientRequestBuilder, WebSocket};

use super::fixtures::*;
use crate::support::{Broker, Client, KIB, MIB, Message, Setup};

const WEBSOCKET: &str = "protocol = 'websocket'";

/// Sends each write in frames of at most `frame_size` bytes.
struct Framed {
    socket: WebSocket<TcpStream>,
    frame_size: usize,
    unread: Bytes,
}

fn upgrade(broker: &Broker, subprotocol: &str) -> Option<WebSocket<TcpStream>> {
    let request = ClientRequestBuilder::new("ws://127.0.0.1/mqtt".parse().unwrap());
    let upgraded = tungstenite::client(request.with_sub_protocol(subprotocol), broker.socket("ws"));
    upgraded.ok().map(|(socket, _)| socket)
}

fn connect(broker: &Broker, frame_size: usize) -> Client<Framed> {
    Client::connect(
        Framed { socket: upgrade(broker, "mqtt").unwrap(), frame_size, unread: Bytes::new() },
        "page",
    )
}

#[test]
fn paho_works_with_and_without_tls() {
    let broker =
        Setup::new(&(listener(WEBSOCKET) + &listener(&format!("{WEBSOCKET}\n{TLS}")))).certified().start();
    for (scheme, authority) in [("ws", None), ("wss", Some("ca.pem"))] {
        // Debian's Python, since that is the one that has Debian's Paho.
        let mut python = broker.setup.command("/usr/bin/python3");
        python.arg(shipped("tests/broker/deploy/paho_echo.py"));
        let echoes = run(python.arg(broker.address(scheme).port().to_string()).args(authority)).unwrap();
        assert_eq!(echoes, "0 True\n100 True\n1000 True\n70000 True\n300000 True\n");
    }
}

#[test]
fn frames_and_packets_need_not_line_up() {
    let broker = Broker::with(&(listener(WEBSOCKET) + "[limits]\nmax_packet_size = 200"));
    for frame_size in [1, 7, usize::MAX] {
        let mut client = connect(&broker, frame_size);
        client.subscribe("a/b", 0);
        client.publish_all((0..100).map(|number| Message::numbered("a/b", number, 100)));
        client.expect_numbers(0..100);
        client.disconnect();
    }
}

#[test]
fn a_late_reader_gets_a_whole_burst() {
    let broker = Broker::with(&(listener(WEBSOCKET) + &listener("")));
    let mut page = connect(&broker, usize::MAX);
    page.subscribe("a/b", 0);
    let count = 20 * MIB / (10 * KIB);
    broker.connect("sensor").publish_all((0..count).map(|number| Message::numbered("a/b", number, 10 * KIB)));
    page.expect_numbers(0..count);
}

#[test]
fn the_subprotocol_must_be_mqtt_and_frames_binary() {
    let broker = Broker::with(&listener(WEBSOCKET));
    assert!(upgrade(&broker, "chat").is_none());
    broker.wait_for_log(&["refused", "subprotocol"]);
    assert!(upgrade(&broker, "mqttv3.1").is_some());

    let mut client = connect(&broker, usize::MAX);
    client.stream.socket.send(tungstenite::Message::Ping("p".into())).unwrap();
    assert_eq!(client.stream.socket.read().unwrap(), tungstenite::Message::Pong("p".into()));
    client.stream.socket.send(tungstenite::Message::text("hello")).unwrap();
    broker.wait_for_log(&["client \"page\"", "disconnected", "binary"]);
    let close = std::iter::from_fn(|| client.stream.socket.read().ok()).last();
    assert!(matches!(close, Some(tungstenite::Message::Close(Some(frame))) if u16::from(frame.code) == 1002));
}

impl Read for Framed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.unread.is_empty() {
            match self.socket.read().map_err(io::Error::other)? {
                tungstenite::Message::Binary(bytes) => self.unread = bytes,
                other => assert!(other.is_close(), "{other:?}"),
            }
        }
        self.unread.split_to(buffer.len().min(self.unread.len())).as_ref().read(buffer)
    }
}

impl Write for Framed {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let frame = &bytes[..bytes.len().min(self.frame_size)];
        self.socket.write(frame.to_vec().into()).map_err(io::Error::other)?;
        Ok(frame.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.socket.flush().map_err(io::Error::other)
    }
}
