//! A blocking MQTT 3.1, 3.1.1 and 5 client over any stream. `send` and `receive` move single
//! packets; the other methods play a whole exchange, and set aside messages that arrive meanwhile.

use std::collections::VecDeque;
use std::io::{ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use bytes::{Buf, BytesMut};
use mqtt_proto::v5::ConnackProperties;

use super::{KIB, Login, Message, PATIENCE, Packet, Reply, SubscriptionOptions, Version, codec, packets};

/// A CONNACK.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Welcome {
    pub code: u8,
    pub session_present: bool,
    pub properties: ConnackProperties,
}

pub struct Client<S = TcpStream> {
    pub stream: S,
    pub welcome: Welcome,
    version: Version,
    unread: BytesMut,
    set_aside: VecDeque<Message>,
    last_id: u16,
}

impl Client {
    /// A connection on which no read or write blocks for ever.
    pub fn dial(address: SocketAddr) -> TcpStream {
        let socket = TcpStream::connect(address).unwrap();
        socket.set_nodelay(true).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket.set_write_timeout(Some(PATIENCE)).unwrap();
        socket
    }

    /// Ends the connection with a TCP reset.
    pub fn reset(self) {
        socket2::SockRef::from(&self.stream).set_linger(Some(Duration::ZERO)).unwrap();
    }
}

impl<S: Read + Write> Client<S> {
    /// A client that has sent nothing yet.
    pub fn over(stream: S, version: Version) -> Self {
        let (welcome, unread, set_aside) = Default::default();
        Self { stream, welcome, version, unread, set_aside, last_id: 0 }
    }

    /// Sends CONNECT and keeps the answer, whatever it is, in `welcome`.
    #[track_caller]
    pub fn attempt(stream: S, login: impl Into<Login>) -> Self {
        let login = login.into();
        let mut client = Self::over(stream, login.protocol());
        client.send(login.packet());
        match client.receive() {
            Some(Reply::Connack(welcome)) => Self { welcome, ..client },
            other => panic!("expected CONNACK, got {other:?}"),
        }
    }

    #[track_caller]
    pub fn connect(stream: S, login: impl Into<Login>) -> Self {
        let client = Self::attempt(stream, login);
        assert_eq!(client.welcome.code, 0, "the broker refused the connection");
        client
    }

    pub fn encode(&self, packet: Packet) -> Vec<u8> {
        codec::encode(self.version, packet)
    }

    #[track_caller]
    pub fn send(&mut self, packet: Packet) {
        self.send_bytes(&self.encode(packet));
    }

    /// A write to a closed connection is lost, as on any network; the next read tells.
    #[track_caller]
    pub fn send_bytes(&mut self, bytes: &[u8]) {
        if let Err(error) = self.stream.write_all(bytes).and_then(|()| self.stream.flush()) {
            assert!(is_closed(error.kind()), "the broker does not read: {error}");
        }
    }

    /// The next packet on the wire, or `None` once the broker has closed the connection.
    #[track_caller]
    pub fn receive(&mut self) -> Option<Reply> {
        loop {
            if let Some((reply, length)) = codec::decode(self.version, &self.unread) {
                self.unread.advance(length);
                return Some(reply);
            }
            let mut chunk = [0; 16 * KIB];
            match self.stream.read(&mut chunk) {
                Ok(0) => return None,
                Ok(length) => self.unread.extend_from_slice(&chunk[..length]),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) if is_closed(error.kind()) => return None,
                Err(error) => panic!("nothing came from the broker: {error}"),
            }
        }
    }

    /// Subscribes, and expects `qos` to be granted.
    #[track_caller]
    pub fn subscribe(&mut self, filter: &str, qos: u8) {
        assert_eq!(self.try_subscribe(filter, qos), qos, "the answer to subscribing to {filter}");
    }

    /// Subscribes, and returns the SUBACK's code.
    #[track_caller]
    pub fn try_subscribe(&mut self, filter: &str, qos: u8) -> u8 {
        self.subscribe_with(&[filter], packets::options(qos), None)[0]
    }

    #[track_caller]
    pub fn subscribe_with(
        &mut self,
        filters: &[impl AsRef<str>],
        options: SubscriptionOptions,
        subscription_id: Option<u32>,
    ) -> Vec<u8> {
        let sent = self.next_id();
        self.send(packets::subscribe(sent, filters, options, subscription_id));
        match self.answer() {
            Some(Reply::Suback { id, codes }) if id == sent && codes.len() == filters.len() => codes,
            other => panic!("expected SUBACK {sent}, got {other:?}"),
        }
    }

    /// Returns the UNSUBACK's code, which in MQTT 3 is 0.
    #[track_caller]
    pub fn unsubscribe(&mut self, filter: &str) -> u8 {
        let sent = self.next_id();
        self.send(packets::unsubscribe(sent, filter));
        match self.answer() {
            Some(Reply::Unsuback { id, codes }) if id == sent => codes.first().copied().unwrap_or(0),
            other => panic!("expected UNSUBACK {sent}, got {other:?}"),
        }
    }

    /// Publishes, and returns once the broker has accepted the message.
    #[track_caller]
    pub fn publish(&mut self, message: Message) {
        self.publish_all([message]);
    }

    /// Publishes, and returns the code of the PUBACK or PUBREC; 0 at QoS 0.
    #[track_caller]
    pub fn try_publish(&mut self, message: Message) -> u8 {
        self.try_publish_all([message])[0]
    }

    #[track_caller]
    pub fn publish_all(&mut self, messages: impl IntoIterator<Item = Message>) {
        let refusal = self.try_publish_all(messages).into_iter().enumerate().find(|&(_, code)| code >= 0x80);
        assert_eq!(refusal, None, "(message, reason code) of a refusal");
    }

    /// Publishes many messages to a write, and returns the code that each was answered with.
    #[track_caller]
    pub fn try_publish_all(&mut self, messages: impl IntoIterator<Item = Message>) -> Vec<u8> {
        let window = self.welcome.properties.receive_max.map_or(500, usize::from);
        let mut messages = messages.into_iter().peekable();
        let mut codes = Vec::new();
        while messages.peek().is_some() {
            codes.extend(self.publish_window(messages.by_ref().take(window)));
        }
        self.ping();
        codes
    }

    /// Returns once the broker has handled all that was sent before.
    #[track_caller]
    pub fn ping(&mut self) {
        self.send(Packet::Pingreq);
        assert_eq!(self.answer(), Some(Reply::Pingresp));
    }

    /// The next message, acknowledged.
    #[track_caller]
    pub fn message(&mut self) -> Message {
        let message = self.unacknowledged_message();
        self.acknowledge(&message);
        message
    }

    #[track_caller]
    pub fn unacknowledged_message(&mut self) -> Message {
        loop {
            match self.set_aside.pop_front().map(Reply::Publish).or_else(|| self.receive()) {
                Some(Reply::Publish(message)) => return message,
                Some(Reply::Pubrel { id, .. }) => self.send(packets::pubcomp(id)),
                other => panic!("expected PUBLISH, got {other:?}"),
            }
        }
    }

    pub fn acknowledge(&mut self, message: &Message) {
        match message.qos {
            0 => {}
            1 => self.send(packets::puback(message.id)),
            _ => self.send(packets::pubrec(message.id)),
        }
    }

    #[track_caller]
    pub fn expect(&mut self, topic: &str, payload: &str) -> Message {
        let message = self.message();
        assert_eq!((message.topic.as_str(), message.text()), (topic, payload));
        message
    }

    /// Expects these messages of [`Message::numbered`], in this order.
    #[track_caller]
    pub fn expect_numbers(&mut self, numbers: impl IntoIterator<Item = usize>) {
        for number in numbers {
            assert_eq!(self.message().number(), number);
        }
    }

    /// Expects one message on each of `topics`, in any order, and no other.
    #[track_caller]
    pub fn expect_topics(&mut self, topics: &[&str]) {
        let mut arrived: Vec<_> = topics.iter().map(|_| self.message().topic).collect();
        let mut expected = topics.to_vec();
        arrived.sort_unstable();
        expected.sort_unstable();
        assert_eq!(arrived, expected);
        self.expect_nothing();
    }

    /// Acknowledges and returns messages until two pings in a row bring no more.
    #[track_caller]
    pub fn drain(&mut self) -> Vec<Message> {
        let mut messages = Vec::new();
        loop {
            self.ping();
            self.ping();
            if self.set_aside.is_empty() {
                return messages;
            }
            while !self.set_aside.is_empty() {
                messages.push(self.message());
            }
        }
    }

    #[track_caller]
    pub fn expect_nothing(&mut self) {
        assert_eq!(self.drain(), []);
    }

    /// Expects the connection to be closed: in MQTT 5, after a DISCONNECT with `code`.
    #[track_caller]
    pub fn expect_disconnect(&mut self, code: u8) {
        if self.version == Version::V500 {
            assert_eq!(self.answer(), Some(Reply::Disconnect { code }));
        }
        self.expect_closed();
    }

    #[track_caller]
    pub fn expect_closed(&mut self) {
        assert_eq!(self.answer(), None);
    }

    /// Leaves politely, and waits for the broker to close the connection.
    #[track_caller]
    pub fn disconnect(mut self) {
        self.send(packets::disconnect());
        self.expect_closed();
    }

    /// The next packet that is not part of a delivery to this client.
    #[track_caller]
    pub fn answer(&mut self) -> Option<Reply> {
        loop {
            match self.receive()? {
                Reply::Publish(message) => self.set_aside.push_back(message),
                Reply::Pubrel { id, .. } => self.send(packets::pubcomp(id)),
                other => return Some(other),
            }
        }
    }

    #[track_caller]
    fn publish_window(&mut self, messages: impl Iterator<Item = Message>) -> Vec<u8> {
        let (mut sent, mut bytes) = (Vec::new(), Vec::new());
        for message in messages {
            let id = self.next_id();
            bytes.extend_from_slice(&self.encode(message.packet(id)));
            sent.push((message.qos, id));
        }
        self.send_bytes(&bytes);

        let (mut codes, mut releases) = (Vec::new(), Vec::new());
        for (qos, expected) in sent {
            codes.push(match (qos, if qos == 0 { None } else { self.answer() }) {
                (0, _) => 0,
                (1, Some(Reply::Puback { id, code })) if id == expected => code,
                (2, Some(Reply::Pubrec { id, code })) if id == expected => {
                    releases.extend((code < 0x80).then_some(id));
                    code
                }
                (_, other) => panic!("expected QoS {qos} message {expected} acknowledged, got {other:?}"),
            });
        }
        for &id in &releases {
            self.send(packets::pubrel(id));
        }
        for id in releases {
            assert_eq!(self.answer(), Some(Reply::Pubcomp { id, code: 0 }));
        }
        codes
    }

    fn next_id(&mut self) -> u16 {
        self.last_id = self.last_id % u16::MAX + 1;
        self.last_id
    }
}

fn is_closed(kind: ErrorKind) -> bool {
    use ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
    matches!(kind, BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof)
}
