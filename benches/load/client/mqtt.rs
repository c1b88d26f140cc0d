//! The few MQTT packets that the shapes need. A general codec would allocate for each delivery,
//! and the generator would be slower than the broker.

use super::frame::{Frame, Publish, Service};

pub const PINGREQ: [u8; 2] = [0xC0, 0];

const CONNECT: u8 = 0x10;
const CONNACK: u8 = 0x20;
const PUBLISH: u8 = 0x30;
const PUBACK: u8 = 0x40;
const PUBREC: u8 = 0x50;
const PUBREL: u8 = 0x60;
const PUBCOMP: u8 = 0x70;
const SUBSCRIBE: u8 = 0x82;
const SUBACK: u8 = 0x90;
const PINGRESP: u8 = 0xD0;
const QOS_1: u8 = 0x02;
const QOS_2: u8 = 0x04;
const CLEAN_START: u8 = 0x02;
const CORRELATION_DATA: u8 = 0x09;
const SESSION_EXPIRY: u8 = 0x11;
const FIRST_FAILURE_CODE: u8 = 0x80;
const KEEP_ALIVE_SECONDS: u16 = 3600;

/// The value is the protocol level.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Version {
    V311 = 4,
    V5 = 5,
}

pub fn connect(version: Version, id: &str, service: Service) -> Vec<u8> {
    let (flags, properties): (u8, &[u8]) = match service {
        Service::Durable => (0, &[SESSION_EXPIRY, 0xFF, 0xFF, 0xFF, 0xFF]),
        _ => (CLEAN_START, &[]),
    };
    let mut body = string("MQTT");
    body.extend([version as u8, flags]);
    body.extend(KEEP_ALIVE_SECONDS.to_be_bytes());
    put_properties(version, properties, &mut body);
    body.extend(string(id));
    packet(CONNECT, &body)
}

pub fn subscribe(version: Version, filters: &[String], service: Service) -> Vec<u8> {
    let share = if service.is_shared() { "$share/workers/" } else { "" };
    let mut body = 1_u16.to_be_bytes().to_vec();
    put_properties(version, &[], &mut body);
    for filter in filters {
        body.extend(string(&format!("{share}{filter}")));
        body.push(service.qos());
    }
    packet(SUBSCRIBE, &body)
}

pub fn publish(version: Version, message: &Publish, out: &mut Vec<u8>) -> usize {
    let mut body = string(message.path);
    if message.qos > 0 {
        body.extend(message.id.to_be_bytes());
    }
    put_properties(version, message.properties, &mut body);
    body.extend(message.payload);
    out.extend(packet(PUBLISH | message.qos << 1 | u8::from(message.retain), &body));
    out.len() - message.payload.len()
}

/// Appends the PUBLISH at the start of `bytes` without its last level and with no property but
/// Correlation Data, and returns what follows it.
pub fn republish_one_level_up<'a>(bytes: &'a [u8], out: &mut Vec<u8>) -> Option<&'a [u8]> {
    let (body, after) = split_counted(bytes.get(1..)?)?;
    let (path_length, body) = body.split_first_chunk()?;
    let (path, rest) = body.split_at_checked(u16::from_be_bytes(*path_length).into())?;
    let parent = &path[..path.iter().rposition(|&byte| byte == b'/')?];
    let (properties, payload) = split_counted(rest)?;
    let mut body = [&(parent.len() as u16).to_be_bytes(), parent].concat();
    put_counted(correlation_data(properties).unwrap_or_default(), &mut body);
    body.extend(payload);
    out.extend(packet(PUBLISH, &body));
    Some(after)
}

/// The encoded property, if only properties of one field stand before it.
fn correlation_data(properties: &[u8]) -> Option<&[u8]> {
    let &[id, high, low] = properties.first_chunk()?;
    let (property, rest) = properties.split_at_checked(3 + usize::from(u16::from_be_bytes([high, low])))?;
    if id == CORRELATION_DATA { Some(property) } else { correlation_data(rest) }
}

#[inline(always)]
pub fn parse<'a>(version: Version, bytes: &'a [u8], replies: &mut Vec<u8>) -> Option<(Frame<'a>, &'a [u8])> {
    let (&first, rest) = bytes.split_first()?;
    let (body, rest) = split_counted(rest)?;
    let frame = match first & 0xF0 {
        PUBLISH => payload(version, first, body, replies).map(Frame::Message),
        PUBACK | PUBREC | PUBCOMP if body.get(2).is_some_and(|code| *code >= FIRST_FAILURE_CODE) => None,
        PUBACK | PUBCOMP => Some(Frame::Acknowledgement),
        kind @ (PUBREC | PUBREL) => body.first_chunk().map(|&[high, low]| {
            replies.extend([if kind == PUBREC { PUBREL | QOS_1 } else { PUBCOMP }, 2, high, low]);
            Frame::Ignored
        }),
        PINGRESP => Some(Frame::Answer),
        CONNACK => (body.get(1) == Some(&0)).then_some(Frame::Answer),
        SUBACK => body
            .get(2..)
            .and_then(|body| skip_properties(version, body))
            .filter(|codes| codes.iter().all(|code| *code < FIRST_FAILURE_CODE))
            .map(|_| Frame::Answer),
        _ => None,
    };
    Some((frame.unwrap_or(Frame::Refusal(bytes)), rest))
}

#[inline(always)]
fn payload<'a>(version: Version, first: u8, body: &'a [u8], replies: &mut Vec<u8>) -> Option<&'a [u8]> {
    let (path_length, rest) = body.split_first_chunk()?;
    let mut rest = rest.get(usize::from(u16::from_be_bytes(*path_length))..)?;
    if first & (QOS_1 | QOS_2) != 0 {
        let (&[high, low], after) = rest.split_first_chunk()?;
        replies.extend([if first & QOS_1 != 0 { PUBACK } else { PUBREC }, 2, high, low]);
        rest = after;
    }
    skip_properties(version, rest)
}

#[inline(always)]
fn skip_properties(version: Version, bytes: &[u8]) -> Option<&[u8]> {
    if version == Version::V5 { split_counted(bytes).map(|(_, rest)| rest) } else { Some(bytes) }
}

/// Splits off the bytes that a leading variable byte integer counts.
#[inline(always)]
fn split_counted(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let mut length = 0;
    for (at, byte) in bytes.iter().take(4).enumerate() {
        length |= usize::from(byte & 0x7F) << (7 * at);
        if byte & 0x80 == 0 {
            return bytes[at + 1..].split_at_checked(length);
        }
    }
    None
}

fn packet(first: u8, body: &[u8]) -> Vec<u8> {
    let mut packet = vec![first];
    put_counted(body, &mut packet);
    packet
}

fn put_properties(version: Version, properties: &[u8], out: &mut Vec<u8>) {
    if version == Version::V5 {
        put_counted(properties, out);
    }
}

fn put_counted(bytes: &[u8], out: &mut Vec<u8>) {
    let mut length = bytes.len();
    while length > 0x7F {
        out.push(length as u8 | 0x80);
        length >>= 7;
    }
    out.push(length as u8);
    out.extend(bytes);
}

fn string(text: &str) -> Vec<u8> {
    [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat()
}
