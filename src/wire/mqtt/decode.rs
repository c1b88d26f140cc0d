//! The strict decoder for what clients send. It copies no path and no payload.

use std::num::NonZeroU32;

use super::{
    Code, Connect, Fault, Frame, Greeting, LastWill, Packet, Publish, RetainHandling, SubscribeRequest,
    properties::{self, Properties},
    reader::{self, Reader},
};
use crate::{
    message::{QoS, Subscription},
    wire::Dialect,
};

/// The first byte of a CONNECT.
pub const CONNECT: u8 = 0x10;

/// The packet at the start of `bytes`, or `None` until all of it is there.
#[inline(always)]
pub fn frame(bytes: &[u8], max_packet_size: usize) -> Result<Option<Frame<'_>>, Fault> {
    let Some((&first_byte, rest)) = bytes.split_first() else { return Ok(None) };
    let mut reader = Reader(rest);
    let Some(body_len) = reader.variable_if_whole()? else { return Ok(None) };
    let len = bytes.len() - reader.0.len() + body_len as usize;
    if len > max_packet_size {
        return Err(too_large(len, max_packet_size));
    }
    Ok(reader.0.get(..body_len as usize).map(|body| Frame { first_byte, body, len }))
}

/// Reads the protocol name and level, which decide how even a refusal is written.
/// Returns the rest of the CONNECT too.
pub fn greeting(body: &[u8]) -> Result<(Greeting, &[u8]), Fault> {
    let mut reader = Reader(body);
    let greeting = match (reader.binary()?, reader.byte()?) {
        (b"MQIsdp", 3) => Greeting::Known(Dialect::Mqtt31),
        (b"MQTT", 4) => Greeting::Known(Dialect::Mqtt311),
        (b"MQTT", 5) => Greeting::Known(Dialect::Mqtt5),
        (b"MQIsdp" | b"MQTT", level) => Greeting::UnknownLevel(level),
        _ => return Err(Fault::malformed("the protocol name is not MQTT")),
    };
    Ok((greeting, reader.0))
}

/// Reads what follows the greeting.
pub fn connect(dialect: Dialect, rest: &[u8]) -> Result<Connect<'_>, Fault> {
    let mut reader = Reader(rest);
    let flags = reader.byte()?;
    let flag = |bit: u8| flags >> bit & 1 == 1;
    let (has_will, has_password, has_user) = (flag(2), flag(6), flag(7));
    if flag(0) {
        return Err(Fault::malformed("the reserved CONNECT flag is set")); // [MQTT-3.1.2-3]
    }
    if !has_will && flags & 0b0011_1000 != 0 {
        return Err(Fault::malformed("will flags are set with no will")); // [MQTT-3.1.2-11]
    }
    if has_password && !has_user && dialect != Dialect::Mqtt5 {
        return Err(Fault::malformed("there is a password but no user name")); // 3.1.1 [MQTT-3.1.2-22]
    }
    let keep_alive = reader.two_bytes()?;
    let properties = properties_of(dialect, &mut reader, properties::OF_CONNECT)?;
    if properties.has(properties::AUTHENTICATION_DATA) && !properties.has(properties::AUTHENTICATION_METHOD) {
        return Err(Fault::protocol("there is authentication data but no method"));
    }
    let client_id = reader.text()?;
    let will = if has_will {
        let properties = properties_of(dialect, &mut reader, properties::OF_WILL)?;
        let (path, payload) = (reader.text()?, reader.binary()?);
        Some(LastWill { path, payload, qos: qos(flags >> 3)?, retain: flag(5), properties })
    } else {
        None
    };
    let user = has_user.then(|| reader.text()).transpose()?;
    let password = has_password.then(|| reader.binary()).transpose()?;
    reader.finish()?;
    Ok(Connect { clean_start: flag(1), keep_alive, properties, client_id, will, user, password })
}

/// Reads a PUBLISH. `known_path` is text that has been checked already: most publishers repeat their
/// last path, and comparing is cheaper than checking.
#[inline(always)]
pub fn publish<'a>(dialect: Dialect, frame: Frame<'a>, known_path: &'a str) -> Result<Publish<'a>, Fault> {
    let mut reader = Reader(frame.body);
    let qos = qos(frame.first_byte >> 1)?;
    if qos == QoS::AtMostOnce && frame.first_byte & 0b1000 != 0 {
        return Err(Fault::malformed("DUP is set at QoS 0")); // [MQTT-3.3.1-2]
    }
    let path = reader.binary()?;
    let path = if path == known_path.as_bytes() { known_path } else { reader::text(path)? };
    let id = if qos == QoS::AtMostOnce { 0 } else { reader.packet_id()? };
    let properties = properties_of(dialect, &mut reader, properties::OF_PUBLISH)?;
    Ok(Publish { path, id, qos, retain: frame.first_byte & 1 == 1, properties, payload: reader.0 })
}

/// Reads any other packet that follows CONNECT.
#[inline(always)]
pub fn control(dialect: Dialect, frame: Frame<'_>) -> Result<Packet<'_>, Fault> {
    let mut reader = Reader(frame.body);
    let kind = frame.first_byte >> 4;
    // MQTT 3.1 sets DUP on any packet that it sends again.
    let flags = frame.first_byte & if dialect == Dialect::Mqtt31 { 0b0111 } else { 0b1111 };
    if flags != if matches!(kind, 6 | 8 | 10) { 0b0010 } else { 0 } {
        return Err(Fault::malformed("reserved flags have the wrong value")); // [MQTT-2.1.3-1]
    }
    let packet = match kind {
        4..=7 => ack(dialect, kind, &mut reader)?,
        8 => subscribe(dialect, &mut reader)?,
        10 => {
            let id = reader.packet_id()?;
            properties_of(dialect, &mut reader, properties::OF_UNSUBSCRIBE)?;
            Packet::Unsubscribe { id, filters: one_or_more(&mut reader, Reader::text)? }
        }
        12 => Packet::PingReq,
        14 => {
            let (reason, properties) = ending(dialect, &mut reader, properties::OF_DISCONNECT)?;
            if !matches!(reason, 0x00 | 0x04 | 0x80..=0x83 | 0x87 | 0x89 | 0x8B | 0x8D..=0x90 | 0x93..=0xA2) {
                return Err(unknown_reason(reason));
            }
            Packet::Disconnect { reason, session_expiry: properties.number(properties::SESSION_EXPIRY) }
        }
        1 => return Err(Fault::protocol("a second CONNECT")), // [MQTT-3.1.0-2]
        2 | 9 | 11 | 13 => return Err(Fault::protocol("only a server sends this packet")),
        15 if dialect == Dialect::Mqtt5 => return Err(Fault::protocol("AUTH with no authentication method")),
        _ => return Err(Fault::malformed("the packet type is reserved")),
    };
    reader.finish()?;
    Ok(packet)
}

#[inline(always)]
fn ack<'a>(dialect: Dialect, kind: u8, reader: &mut Reader<'a>) -> Result<Packet<'a>, Fault> {
    let id = reader.packet_id()?;
    let (reason, _) = ending(dialect, reader, properties::OF_ACK)?;
    let answers_publish = matches!(reason, 0x00 | 0x10 | 0x80 | 0x83 | 0x87 | 0x90 | 0x91 | 0x97 | 0x99);
    match (kind, reason) {
        (4, _) if answers_publish => Ok(Packet::PubAck { id }),
        (5, _) if answers_publish => Ok(Packet::PubRec { id, refused: reason >= 0x80 }),
        (6, 0x00 | 0x92) => Ok(Packet::PubRel { id }),
        (7, 0x00 | 0x92) => Ok(Packet::PubComp { id }),
        _ => Err(unknown_reason(reason)),
    }
}

fn subscribe<'a>(dialect: Dialect, reader: &mut Reader<'a>) -> Result<Packet<'a>, Fault> {
    let id = reader.packet_id()?;
    let properties = properties_of(dialect, reader, properties::OF_SUBSCRIBE)?;
    let subscription_id = properties.number(properties::SUBSCRIPTION_ID).and_then(NonZeroU32::new);
    let reserved = if dialect == Dialect::Mqtt5 { 0b1100_0000 } else { 0b1111_1100 };
    let requests = one_or_more(reader, |reader| {
        let (filter, options) = (reader.text()?, reader.byte()?);
        if options & reserved != 0 {
            return Err(Fault::malformed("reserved subscription options are set")); // [MQTT-3.8.3-5]
        }
        let retain_handling = match options >> 4 {
            0 => RetainHandling::Always,
            1 => RetainHandling::IfNew,
            2 => RetainHandling::Never,
            _ => return Err(Fault::protocol("Retain Handling is 3")),
        };
        let subscription = Subscription {
            qos: qos(options)?,
            no_local: options & 0b0100 != 0,
            retain_as_published: options & 0b1000 != 0,
            id: subscription_id,
        };
        Ok(SubscribeRequest { filter, subscription, retain_handling })
    })?;
    Ok(Packet::Subscribe { id, requests })
}

fn one_or_more<'a, T>(
    reader: &mut Reader<'a>,
    mut read: impl FnMut(&mut Reader<'a>) -> Result<T, Fault>,
) -> Result<Vec<T>, Fault> {
    if reader.is_empty() {
        return Err(Fault::protocol("the packet names no filter")); // [MQTT-3.8.3-2], [MQTT-3.10.3-2]
    }
    std::iter::from_fn(|| (!reader.is_empty()).then(|| read(reader))).collect()
}

/// The reason code and properties that end a packet. MQTT 5 may leave out the second, or both.
#[inline(always)]
fn ending<'a>(
    dialect: Dialect,
    reader: &mut Reader<'a>,
    allowed: u64,
) -> Result<(u8, Properties<'a>), Fault> {
    let reason = if dialect == Dialect::Mqtt5 && !reader.is_empty() { reader.byte()? } else { 0 };
    let properties =
        if reader.is_empty() { Properties::default() } else { properties_of(dialect, reader, allowed)? };
    Ok((reason, properties))
}

#[inline(always)]
fn properties_of<'a>(
    dialect: Dialect,
    reader: &mut Reader<'a>,
    allowed: u64,
) -> Result<Properties<'a>, Fault> {
    if dialect == Dialect::Mqtt5 { Properties::read(reader, allowed) } else { Ok(Properties::default()) }
}

#[inline]
fn qos(low_bits: u8) -> Result<QoS, Fault> {
    match low_bits & 0b11 {
        0 => Ok(QoS::AtMostOnce),
        1 => Ok(QoS::AtLeastOnce),
        2 => Ok(QoS::ExactlyOnce),
        _ => Err(Fault::malformed("QoS is 3")),
    }
}

fn unknown_reason(reason: u8) -> Fault {
    Fault::malformed(format_args!("reason code {reason:#04X} does not belong in this packet"))
}

#[cold]
fn too_large(len: usize, limit: usize) -> Fault {
    // In bytes, since rounded sizes would read the same for a packet that is just over.
    Fault::new(
        Code::PacketTooLarge,
        format!("packet of {len} bytes is over limits.max_packet_size ({limit})"),
    )
}
