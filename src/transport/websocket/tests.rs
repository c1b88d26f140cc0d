//! tungstenite's own client side writes and reads the frames of these tests.

use std::io::Cursor;

use tokio::io::{AsyncReadExt, AsyncWriteExt, duplex};
use tokio_tungstenite::tungstenite::protocol::frame::Frame;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketContext};
use tokio_tungstenite::tungstenite::{Bytes, Message};

use super::*;

fn from_client(messages: impl IntoIterator<Item = Message>) -> Vec<u8> {
    let mut client = WebSocketContext::new(Role::Client, None);
    let mut wire = Cursor::new(Vec::new());
    messages.into_iter().for_each(|message| client.write(&mut wire, message).unwrap());
    client.flush(&mut wire).unwrap();
    wire.into_inner()
}

fn to_client(wire: Vec<u8>) -> Vec<Message> {
    let mut client = WebSocketContext::from_partially_read(wire, Role::Client, None);
    std::iter::from_fn(|| client.read(&mut io::empty()).ok()).collect()
}

fn fragment(bytes: &[u8], kind: Data, is_final: bool) -> Message {
    Message::Frame(Frame::message(bytes.to_vec(), OpCode::Data(kind), is_final))
}

fn counting(length: usize) -> Vec<u8> {
    (0..length).map(|index| (index % 251) as u8).collect()
}

#[test]
fn frames_may_be_split_anywhere() {
    let payload = counting(70_000);
    let wire = from_client([
        Message::binary(payload[..5].to_vec()),
        Message::binary(Bytes::new()),
        fragment(&payload[5..300], Data::Binary, false),
        Message::Ping("still there?".into()),
        fragment(&payload[300..], Data::Continue, true),
    ]);
    for size in (1..40).chain([wire.len()]) {
        let mut deframer = Deframer::default();
        let mut found = Vec::new();
        for read in wire.clone().chunks_mut(size) {
            let (length, outcome) = deframer.unwrap(read);
            assert!(outcome.unwrap());
            found.extend_from_slice(&read[..length]);
        }
        assert!(found == payload, "reads of {size}");
        assert_eq!(deframer.take_ping().unwrap(), b"still there?");
    }
}

#[tokio::test]
async fn what_precedes_a_bad_frame_is_read_before_the_error() {
    for (bad, reason) in [
        (from_client([Message::text("hello")]), "not text"),
        (from_client([fragment(b"x", Data::Continue, true)]), "out of order"),
        (from_client([Message::Ping(vec![0; 126].into())]), "too long"),
        (vec![0x82, 0x01, 0xFF], "not masked"),
        (vec![0xC2, 0x80, 0, 0, 0, 0], "reserved bit"),
    ] {
        let (mut client, server) = duplex(1024);
        client.write_all(&[from_client([Message::binary("good")]), bad].concat()).await.unwrap();
        let mut read = Vec::new();
        let error = WebSocket::new(server).read_to_end(&mut read).await.unwrap_err();
        assert_eq!(read, b"good");
        assert!(error.to_string().contains(reason), "{error}");
    }
}

#[tokio::test]
async fn ping_and_close_are_answered_by_reading_alone() {
    let (mut client, server) = duplex(1024);
    client.write_all(&from_client([Message::Ping("p".into()), Message::Close(None)])).await.unwrap();
    assert_eq!(WebSocket::new(server).read(&mut [0; 64]).await.unwrap(), 0);
    let mut wire = Vec::new();
    client.read_to_end(&mut wire).await.unwrap();
    assert!(matches!(&to_client(wire)[..], [Message::Pong(pong), Message::Close(_)] if pong == "p"));
}

#[tokio::test]
async fn a_narrow_stream_carries_whole_frames() {
    let payload = counting(3 * MAX_FRAME);
    let (mut client, server) = duplex(1000);
    let mut wire = Vec::new();
    let write = async {
        let mut socket = WebSocket::new(server);
        socket.write_all_buf(&mut Buf::chain(&payload[..7], &payload[7..])).await?;
        socket.shutdown().await
    };
    tokio::try_join!(write, client.read_to_end(&mut wire)).unwrap();
    let frames = to_client(wire).into_iter().filter(Message::is_binary);
    assert!(frames.flat_map(Message::into_data).eq(payload));
}
