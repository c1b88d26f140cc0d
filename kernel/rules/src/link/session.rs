//! The kernel's side of MQTT 5: it hears every pinned topic, and sends events at QoS 1.

use alloc::{collections::VecDeque, string::ToString, vec::Vec};
use core::mem;

use mqtt_proto::{
    Pid as PacketId, QoS, QosPid,
    v5::{
        Connack, Connect, ConnectReasonCode, Disconnect, DisconnectReasonCode, Packet, Publish,
        RetainHandling, Subscribe, SubscriptionOptions,
    },
};
use topic16_core::ANY_GROUP;

use super::{
    Loss,
    framer::{Frame, Framer, Malformed},
    translate,
};
use crate::{Event, Settings};

const KEEP_ALIVE_SECONDS: u16 = 30;
/// How long the broker may take to answer a CONNECT, a SUBSCRIBE or a PINGREQ.
const PATIENCE_MS: u64 = 10_000;
const IN_FLIGHT: usize = 256;
/// The lowest reason code that means failure.
const FAILURE: u8 = 0x80;

/// Outlives connections, so that events which one left unacknowledged go out on the next.
pub struct Session<'a> {
    settings: &'a Settings<'a>,
    connection: Connection,
    /// To be sent again before any newer event.
    unsent: VecDeque<Event>,
}

/// What the broker said that the kernel must act on.
#[derive(Debug, PartialEq, Eq)]
pub enum Heard {
    /// Connected and subscribed.
    Up,
    Event(Event),
    Lost(Loss, u64),
}

/// Why a connection is of no more use.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Broken {
    #[error("the connection was refused or closed")]
    Closed,
    #[error("the broker does not answer")]
    Silent,
    #[error("the broker refused the kernel ({0:?})")]
    Refused(ConnectReasonCode),
    #[error("the broker disconnected the kernel ({0:?})")]
    Disconnected(DisconnectReasonCode),
    #[error("the broker does not speak MQTT 5")]
    Malformed,
}

#[derive(Default)]
struct Connection {
    input: Framer,
    output: Vec<u8>,
    is_subscribed: bool,
    /// Whether [`Heard::Up`] has been reported.
    is_up: bool,
    window: usize,
    in_flight: VecDeque<(PacketId, Event)>,
    packet_id: PacketId,
    ping_interval: u64,
    pinged_at: u64,
    /// When the broker will have been silent for too long, if it owes an answer.
    deadline: Option<u64>,
}

impl<'a> Session<'a> {
    pub fn new(settings: &'a Settings<'a>) -> Self {
        Self { settings, connection: Connection::default(), unsent: VecDeque::new() }
    }

    /// Starts afresh on a new connection. Times are in milliseconds.
    pub fn connect(&mut self, now: u64) {
        let fresh = Connection { pinged_at: now, deadline: Some(now + PATIENCE_MS), ..Default::default() };
        for (_, event) in mem::replace(&mut self.connection, fresh).in_flight.into_iter().rev() {
            self.unsent.push_front(event);
        }
        self.write(Connect {
            username: self.settings.user.map(Into::into),
            password: self.settings.password.map(|password| password.as_bytes().to_vec().into()),
            ..Connect::new(self.settings.client_id.into(), KEEP_ALIVE_SECONDS)
        });
    }

    pub fn disconnect(&mut self) {
        self.write(Disconnect::new_normal());
    }

    /// Takes bytes from the broker. To keep memory bounded, call it only once [`Self::poll`] has no more.
    pub fn handle_input(&mut self, bytes: &[u8]) {
        self.connection.input.extend(bytes);
        self.excuse_silence();
    }

    /// Holds the broker blameless for an answer that it owes, which may lie behind unread messages.
    pub fn excuse_silence(&mut self) {
        if self.connection.is_up {
            self.connection.deadline = None;
        }
    }

    pub fn handle_time(&mut self, now: u64) -> Result<(), Broken> {
        let connection = &mut self.connection;
        if connection.deadline.is_some_and(|deadline| now >= deadline) {
            return Err(Broken::Silent);
        }
        if connection.is_up && now >= connection.pinged_at + connection.ping_interval {
            connection.pinged_at = now;
            connection.deadline.get_or_insert(now + PATIENCE_MS);
            self.write(Packet::Pingreq);
        }
        Ok(())
    }

    /// Sends events from `outbox` for as long as the broker has room for them.
    pub fn send_from(&mut self, mut outbox: impl FnMut() -> Option<Event>) {
        while self.connection.is_up
            && self.connection.in_flight.len() < self.connection.window
            && let Some(event) = self.unsent.pop_front().or_else(&mut outbox)
        {
            let path = translate::path(&self.settings.names, event.address);
            let path = path.and_then(|path| path.as_str().try_into().ok()).expect("a pinned path");
            let id = self.next_packet_id();
            self.connection.in_flight.push_back((id, event));
            self.write(Publish::new(QosPid::Level1(id), path, event.data.to_string().into()));
        }
    }

    pub fn poll(&mut self) -> Result<Option<Heard>, Broken> {
        loop {
            if self.connection.is_subscribed && !mem::replace(&mut self.connection.is_up, true) {
                self.excuse_silence();
                return Ok(Some(Heard::Up));
            }
            let heard = match self.connection.input.next().map_err(|Malformed| Broken::Malformed)? {
                Some(Frame::Packet(packet)) => self.handle_packet(packet)?,
                Some(Frame::UnreadableMessage) => Some(Heard::Lost(Loss::NotDecimal, 1)),
                None => return Ok(None),
            };
            if heard.is_some() {
                return Ok(heard);
            }
        }
    }

    /// Bytes for the broker. The caller removes those that it has sent.
    pub fn output(&mut self) -> &mut Vec<u8> {
        &mut self.connection.output
    }

    /// Whether the broker has acknowledged every event taken from the outbox.
    pub fn is_settled(&self) -> bool {
        self.unsent.is_empty() && self.connection.in_flight.is_empty()
    }

    fn handle_packet(&mut self, packet: Packet) -> Result<Option<Heard>, Broken> {
        Ok(match packet {
            Packet::Connack(connack) => self.handle_connack(&connack).map(|()| None)?,
            Packet::Suback(suback) => {
                self.connection.is_subscribed = true;
                let refused = suback.topics.iter().filter(|&&code| code as u8 >= FAILURE).count();
                (refused > 0).then_some(Heard::Lost(Loss::SubscriptionRefused, refused as u64))
            }
            Packet::Publish(message) => Some(
                translate::event(&self.settings.names, &message.topic_name, &message.payload)
                    .map_or_else(|loss| Heard::Lost(loss, 1), Heard::Event),
            ),
            Packet::Puback(puback) => {
                let in_flight = &mut self.connection.in_flight;
                let at = in_flight.iter().position(|&(id, _)| id == puback.pid).ok_or(Broken::Malformed)?;
                in_flight.remove(at);
                (puback.reason_code as u8 >= FAILURE).then_some(Heard::Lost(Loss::Refused, 1))
            }
            Packet::Pingresp => None,
            Packet::Disconnect(disconnect) => return Err(Broken::Disconnected(disconnect.reason_code)),
            _ => return Err(Broken::Malformed),
        })
    }

    fn handle_connack(&mut self, connack: &Connack) -> Result<(), Broken> {
        if connack.reason_code != ConnectReasonCode::Success {
            return Err(Broken::Refused(connack.reason_code));
        }
        let keep_alive = connack.properties.server_keep_alive.filter(|&seconds| seconds > 0);
        self.connection.ping_interval = u64::from(keep_alive.unwrap_or(KEEP_ALIVE_SECONDS)) * 1000 / 2;
        self.connection.window = IN_FLIGHT.min(connack.properties.receive_max.unwrap_or(u16::MAX).into());

        // One filter a topic, so that no message matches two; and neither an echo nor an old value.
        let options = SubscriptionOptions {
            no_local: true,
            retain_as_published: false,
            retain_handling: RetainHandling::DoNotSend,
            max_qos: QoS::Level0,
        };
        let filter = |topic| [ANY_GROUP, topic].join("/").as_str().try_into().expect("a pinned topic");
        let filters: Vec<_> =
            self.settings.names.topics().map(|(_, topic)| (filter(topic), options)).collect();
        if filters.is_empty() {
            // A SUBSCRIBE needs a filter [MQTT-3.8.3-2].
            self.connection.is_subscribed = true;
        } else {
            let id = self.next_packet_id();
            self.write(Subscribe::new(id, filters));
        }
        Ok(())
    }

    fn next_packet_id(&mut self) -> PacketId {
        self.connection.packet_id += 1;
        self.connection.packet_id
    }

    fn write(&mut self, packet: impl Into<Packet>) {
        let bytes = packet.into().encode().expect("the kernel's packets are small");
        self.connection.output.extend_from_slice(bytes.as_ref());
    }
}
