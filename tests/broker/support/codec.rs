//! Packets to bytes and back through mqtt-proto, which shares no code with the broker.
//! Tests speak in MQTT 5 packets whatever the version; MQTT 3 is translated here.

use mqtt_proto::v5::{self, Packet};
use mqtt_proto::{PollHeader, v3};

use super::{Message, Welcome};

pub use mqtt_proto::Protocol as Version;

/// What a broker may send. Reason codes are numbers, since they differ between versions.
#[derive(Clone, Debug, PartialEq)]
pub enum Reply {
    Connack(Welcome),
    Publish(Message),
    Puback { id: u16, code: u8 },
    Pubrec { id: u16, code: u8 },
    Pubrel { id: u16, code: u8 },
    Pubcomp { id: u16, code: u8 },
    Suback { id: u16, codes: Vec<u8> },
    Unsuback { id: u16, codes: Vec<u8> },
    Pingresp,
    Disconnect { code: u8 },
}

/// A packet put together from raw parts, for those that no honest codec would write.
pub fn frame(first_byte: u8, parts: &[&[u8]]) -> Vec<u8> {
    let body = parts.concat();
    [&[first_byte][..], &write_varint(body.len()), &body].concat()
}

/// `text` behind its two-byte length.
pub fn string(text: impl AsRef<[u8]>) -> Vec<u8> {
    let text = text.as_ref();
    [&u16::try_from(text.len()).unwrap().to_be_bytes(), text].concat()
}

pub fn encode(version: Version, packet: Packet) -> Vec<u8> {
    let bytes = if version == Version::V500 { packet.encode() } else { downgrade(packet).encode() };
    bytes.unwrap().as_ref().to_vec()
}

/// The first packet in `bytes` and its length, or `None` if it is not all there yet.
pub fn decode(version: Version, bytes: &[u8]) -> Option<(Reply, usize)> {
    let (&first_byte, rest) = bytes.split_first()?;
    let (length, rest) = read_varint(rest)?;
    let body = rest.get(..length)?;
    let reply = match version {
        Version::V500 if first_byte >> 4 == 3 => {
            let (body, ids) = take_subscription_ids(first_byte, body);
            let Packet::Publish(publish) = parse::<v5::Header>(first_byte, &body) else { unreachable!() };
            Reply::Publish(Message::received(publish, ids))
        }
        Version::V500 => from_v5(parse::<v5::Header>(first_byte, body)),
        _ => from_v3(parse::<v3::Header>(first_byte, body)),
    };
    Some((reply, bytes.len() - rest.len() + length))
}

fn parse<H: PollHeader<Error: std::fmt::Debug>>(first_byte: u8, body: &[u8]) -> H::Packet {
    let total = mqtt_proto::total_len(body.len()).unwrap();
    let header = H::new_with(first_byte, body.len() as u32, total as u32).expect("a valid fixed header");
    let mut read = 0;
    let packet = header.build_empty_packet().unwrap_or_else(|| {
        let packet = header.decode_buffer(body, &mut read);
        packet.unwrap_or_else(|error| panic!("{error:?} in {first_byte:02x} {body:02x?}"))
    });
    assert_eq!(read, body.len(), "stray bytes in {first_byte:02x} {body:02x?}");
    packet
}

/// mqtt-proto allows a PUBLISH one subscription identifier where the standard allows many, so
/// they are lifted out before it reads the rest.
fn take_subscription_ids(first_byte: u8, body: &[u8]) -> (Vec<u8>, Vec<u32>) {
    let string_length = |bytes: &[u8]| 2 + usize::from(u16::from_be_bytes([bytes[0], bytes[1]]));
    let (head, rest) = body.split_at(string_length(body) + if first_byte & 0b110 == 0 { 0 } else { 2 });
    let (length, rest) = read_varint(rest).unwrap();
    let (mut properties, payload) = rest.split_at(length);
    let (mut others, mut ids) = (Vec::new(), Vec::new());
    while let Some((&kind, value)) = properties.split_first() {
        let size = match kind {
            0x0B => {
                let id;
                (id, properties) = read_varint(value).unwrap();
                ids.push(id as u32);
                continue;
            }
            0x01 => 1,
            0x23 => 2,
            0x02 => 4,
            0x26 => string_length(value) + string_length(&value[string_length(value)..]),
            _ => string_length(value),
        };
        others.extend_from_slice(&properties[..=size]);
        properties = &value[size..];
    }
    ids.sort_unstable();
    ([head, &write_varint(others.len()), &others, payload].concat(), ids)
}

fn read_varint(bytes: &[u8]) -> Option<(usize, &[u8])> {
    let (digits, rest) = bytes.split_at(bytes.iter().position(|byte| byte & 0x80 == 0)? + 1);
    assert!(matches!(digits, [_] | [.., 1..=0x7F]), "[MQTT-1.5.5-1] a padded length: {digits:02x?}");
    Some((digits.iter().rfold(0, |value, digit| value << 7 | usize::from(digit & 0x7F)), rest))
}

fn write_varint(mut value: usize) -> Vec<u8> {
    let mut digits = Vec::new();
    while value > 0x7F {
        digits.push(value as u8 | 0x80);
        value >>= 7;
    }
    digits.push(value as u8);
    digits
}

fn from_v5(packet: Packet) -> Reply {
    match packet {
        Packet::Connack(v5::Connack { session_present, reason_code, properties }) => {
            Reply::Connack(Welcome { code: reason_code as u8, session_present, properties })
        }
        Packet::Puback(ack) => Reply::Puback { id: ack.pid.value(), code: ack.reason_code as u8 },
        Packet::Pubrec(ack) => Reply::Pubrec { id: ack.pid.value(), code: ack.reason_code as u8 },
        Packet::Pubrel(ack) => Reply::Pubrel { id: ack.pid.value(), code: ack.reason_code as u8 },
        Packet::Pubcomp(ack) => Reply::Pubcomp { id: ack.pid.value(), code: ack.reason_code as u8 },
        Packet::Suback(ack) => {
            Reply::Suback { id: ack.pid.value(), codes: ack.topics.iter().map(|&code| code as u8).collect() }
        }
        Packet::Unsuback(ack) => Reply::Unsuback {
            id: ack.pid.value(),
            codes: ack.topics.iter().map(|&code| code as u8).collect(),
        },
        Packet::Pingresp => Reply::Pingresp,
        Packet::Disconnect(disconnect) => Reply::Disconnect { code: disconnect.reason_code as u8 },
        other => panic!("a broker must not send {other:?}"),
    }
}

fn from_v3(packet: v3::Packet) -> Reply {
    match packet {
        v3::Packet::Connack(v3::Connack { session_present, code }) => {
            Reply::Connack(Welcome { code: code as u8, session_present, ..Welcome::default() })
        }
        v3::Packet::Publish(v3::Publish { dup, retain, qos_pid, topic_name, payload }) => {
            let publish = v5::Publish { dup, retain, ..v5::Publish::new(qos_pid, topic_name, payload) };
            Reply::Publish(Message::received(publish, Vec::new()))
        }
        v3::Packet::Puback(id) => Reply::Puback { id: id.value(), code: 0 },
        v3::Packet::Pubrec(id) => Reply::Pubrec { id: id.value(), code: 0 },
        v3::Packet::Pubrel(id) => Reply::Pubrel { id: id.value(), code: 0 },
        v3::Packet::Pubcomp(id) => Reply::Pubcomp { id: id.value(), code: 0 },
        v3::Packet::Suback(ack) => {
            let number = |code| if code == v3::SubscribeReturnCode::Failure { 0x80 } else { code as u8 };
            Reply::Suback { id: ack.pid.value(), codes: ack.topics.into_iter().map(number).collect() }
        }
        v3::Packet::Unsuback(id) => Reply::Unsuback { id: id.value(), codes: Vec::new() },
        v3::Packet::Pingresp => Reply::Pingresp,
        other => panic!("an MQTT 3 broker must not send {other:?}"),
    }
}

fn downgrade(packet: Packet) -> v3::Packet {
    match packet {
        Packet::Connect(connect) => v3::Packet::Connect(v3::Connect {
            protocol: connect.protocol,
            clean_session: connect.clean_start,
            keep_alive: connect.keep_alive,
            client_id: connect.client_id,
            last_will: connect.last_will.map(|will| v3::LastWill {
                retain: will.retain,
                ..v3::LastWill::new(will.qos, will.topic_name, will.payload)
            }),
            username: connect.username,
            password: connect.password,
        }),
        Packet::Publish(v5::Publish { dup, retain, qos_pid, topic_name, payload, .. }) => {
            v3::Packet::Publish(v3::Publish { dup, retain, qos_pid, topic_name, payload })
        }
        Packet::Puback(ack) => v3::Packet::Puback(ack.pid),
        Packet::Pubrec(ack) => v3::Packet::Pubrec(ack.pid),
        Packet::Pubrel(ack) => v3::Packet::Pubrel(ack.pid),
        Packet::Pubcomp(ack) => v3::Packet::Pubcomp(ack.pid),
        Packet::Subscribe(v5::Subscribe { pid, topics, .. }) => {
            let topics = topics.into_iter().map(|(filter, options)| (filter, options.max_qos)).collect();
            v3::Packet::Subscribe(v3::Subscribe { pid, topics })
        }
        Packet::Unsubscribe(v5::Unsubscribe { pid, topics, .. }) => {
            v3::Packet::Unsubscribe(v3::Unsubscribe { pid, topics })
        }
        Packet::Pingreq => v3::Packet::Pingreq,
        Packet::Disconnect(_) => v3::Packet::Disconnect,
        other => panic!("an MQTT 3 client cannot send {other:?}"),
    }
}
