//! MQTT 5 properties (section 2.2.2): checked once, then kept as the bytes that they came in.

use super::{
    Code, Fault,
    reader::{self, Reader},
};
use crate::path;

pub const PAYLOAD_FORMAT: u8 = 0x01;
pub const MESSAGE_EXPIRY: u8 = 0x02;
pub const CONTENT_TYPE: u8 = 0x03;
pub const RESPONSE_TOPIC: u8 = 0x08;
pub const CORRELATION_DATA: u8 = 0x09;
pub const SUBSCRIPTION_ID: u8 = 0x0B;
pub const SESSION_EXPIRY: u8 = 0x11;
pub const AUTHENTICATION_METHOD: u8 = 0x15;
pub const AUTHENTICATION_DATA: u8 = 0x16;
pub const REQUEST_PROBLEM_INFORMATION: u8 = 0x17;
pub const WILL_DELAY: u8 = 0x18;
pub const REQUEST_RESPONSE_INFORMATION: u8 = 0x19;
pub const SERVER_REFERENCE: u8 = 0x1C;
pub const REASON_STRING: u8 = 0x1F;
pub const RECEIVE_MAXIMUM: u8 = 0x21;
pub const TOPIC_ALIAS_MAXIMUM: u8 = 0x22;
pub const TOPIC_ALIAS: u8 = 0x23;
pub const USER_PROPERTY: u8 = 0x26;
pub const MAXIMUM_PACKET_SIZE: u8 = 0x27;

/// Those that travel with a message to its subscribers.
const OF_MESSAGE: u64 = set(&[PAYLOAD_FORMAT, CONTENT_TYPE, RESPONSE_TOPIC, CORRELATION_DATA, USER_PROPERTY]);

pub(super) const OF_PUBLISH: u64 = OF_MESSAGE | set(&[MESSAGE_EXPIRY, TOPIC_ALIAS]);
pub(super) const OF_WILL: u64 = OF_MESSAGE | set(&[MESSAGE_EXPIRY, WILL_DELAY]);
pub(super) const OF_ACK: u64 = set(&[REASON_STRING, USER_PROPERTY]);
pub(super) const OF_SUBSCRIBE: u64 = set(&[SUBSCRIPTION_ID, USER_PROPERTY]);
pub(super) const OF_UNSUBSCRIBE: u64 = set(&[USER_PROPERTY]);
pub(super) const OF_DISCONNECT: u64 = OF_ACK | set(&[SESSION_EXPIRY, SERVER_REFERENCE]);
pub(super) const OF_CONNECT: u64 = set(&[
    SESSION_EXPIRY,
    AUTHENTICATION_METHOD,
    AUTHENTICATION_DATA,
    REQUEST_PROBLEM_INFORMATION,
    REQUEST_RESPONSE_INFORMATION,
    RECEIVE_MAXIMUM,
    TOPIC_ALIAS_MAXIMUM,
    USER_PROPERTY,
    MAXIMUM_PACKET_SIZE,
]);

/// A list of properties. Holding one proves that each is well formed and allowed where it stood.
#[derive(Debug, Clone, Copy, Default)]
pub struct Properties<'a> {
    encoded: &'a [u8],
    present: u64,
}

/// One property.
#[derive(Debug, Clone, Copy)]
pub struct Property<'a> {
    pub id: u8,
    pub value: Value<'a>,
    pub encoded: &'a [u8],
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Value<'a> {
    Number(u32),
    Text(Text<'a>),
    Binary(&'a [u8]),
    Pair(Text<'a>, Text<'a>),
}

/// UTF-8, left as bytes since most who pass over it need no more.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Text<'a>(pub &'a [u8]);

impl<'a> Properties<'a> {
    #[inline]
    pub(super) fn read(reader: &mut Reader<'a>, allowed: u64) -> Result<Self, Fault> {
        let len = reader.variable()?;
        let encoded = reader.take(len as usize)?;
        let (mut rest, mut present) = (Reader(encoded), 0);
        while !rest.is_empty() {
            let property = Property::read(&mut rest)?;
            property.check(allowed, present)?;
            present |= 1 << property.id;
        }
        Ok(Self { encoded, present })
    }

    pub fn has(&self, id: u8) -> bool {
        self.present & (1 << id) != 0
    }

    #[inline]
    pub fn number(&self, id: u8) -> Option<u32> {
        if !self.has(id) {
            return None;
        }
        iter(self.encoded).find_map(|property| match property.value {
            Value::Number(number) if property.id == id => Some(number),
            _ => None,
        })
    }

    /// The encoded properties that travel with a message, if there are no others among them.
    #[inline]
    pub fn if_all_travel(&self) -> Option<&'a [u8]> {
        (self.present & !OF_MESSAGE == 0).then_some(self.encoded)
    }

    /// The encoded properties that travel with a message, in their order [MQTT-3.3.2-18].
    pub fn those_that_travel(&self) -> Vec<u8> {
        let travelling = iter(self.encoded).filter(|property| OF_MESSAGE & (1 << property.id) != 0);
        travelling.flat_map(|property| property.encoded).copied().collect()
    }
}

/// The properties in bytes that have been checked, such as a message's.
#[inline]
pub fn iter(encoded: &[u8]) -> impl Iterator<Item = Property<'_>> {
    let mut rest = Reader(encoded);
    std::iter::from_fn(move || if rest.is_empty() { None } else { Property::read(&mut rest).ok() })
}

/// Appends a property whose value is text, binary data or a pair. Each field is under 64 KiB.
pub fn write(out: &mut Vec<u8>, id: u8, fields: &[&[u8]]) {
    out.push(id);
    for field in fields {
        out.extend_from_slice(&(field.len() as u16).to_be_bytes());
        out.extend_from_slice(field);
    }
}

impl<'a> Text<'a> {
    pub fn as_str(self) -> &'a str {
        str::from_utf8(self.0).unwrap_or_default()
    }

    #[inline]
    pub fn is_unprintable(self) -> bool {
        !path::is_plain(self.0) && path::is_unprintable(self.as_str())
    }

    #[inline]
    fn check(self) -> Result<(), Fault> {
        if path::is_plain(self.0) { Ok(()) } else { reader::text(self.0).map(drop) }
    }
}

impl<'a> Property<'a> {
    #[inline(always)]
    fn read(reader: &mut Reader<'a>) -> Result<Self, Fault> {
        let start = reader.0;
        let id = reader.byte()?;
        let value = match id {
            PAYLOAD_FORMAT | REQUEST_PROBLEM_INFORMATION | REQUEST_RESPONSE_INFORMATION => {
                Value::Number(reader.byte()?.into())
            }
            RECEIVE_MAXIMUM | TOPIC_ALIAS_MAXIMUM | TOPIC_ALIAS => Value::Number(reader.two_bytes()?.into()),
            MESSAGE_EXPIRY | SESSION_EXPIRY | WILL_DELAY | MAXIMUM_PACKET_SIZE => {
                Value::Number(reader.four_bytes()?)
            }
            SUBSCRIPTION_ID => Value::Number(reader.variable()?),
            CONTENT_TYPE | RESPONSE_TOPIC | AUTHENTICATION_METHOD | SERVER_REFERENCE | REASON_STRING => {
                Value::Text(Text(reader.binary()?))
            }
            CORRELATION_DATA | AUTHENTICATION_DATA => Value::Binary(reader.binary()?),
            USER_PROPERTY => Value::Pair(Text(reader.binary()?), Text(reader.binary()?)),
            _ => return Err(Fault::malformed(format_args!("no client sends property {id:#04X}"))),
        };
        Ok(Self { id, value, encoded: &start[..start.len() - reader.0.len()] })
    }

    #[inline]
    fn check(&self, allowed: u64, earlier: u64) -> Result<(), Fault> {
        let Self { id, value, .. } = *self;
        match value {
            Value::Text(text) => text.check()?,
            Value::Pair(name, value) => name.check().and(value.check())?,
            Value::Number(_) | Value::Binary(_) => {}
        }
        if allowed & (1 << id) == 0 {
            let cause = format!("property {id:#04X} does not belong in this packet");
            // [MQTT-3.3.4-6]
            let is_protocol_error = id == SUBSCRIPTION_ID && allowed == OF_PUBLISH;
            return Err(if is_protocol_error { Fault::protocol(cause) } else { Fault::malformed(cause) });
        }
        if earlier & (1 << id) != 0 && id != USER_PROPERTY {
            return Err(Fault::protocol(format_args!("property {id:#04X} is repeated")));
        }
        match (id, value) {
            (TOPIC_ALIAS, Value::Number(0)) => {
                Err(Fault::new(Code::TopicAliasInvalid, "topic alias 0 is not allowed"))
            }
            (RECEIVE_MAXIMUM | MAXIMUM_PACKET_SIZE | SUBSCRIPTION_ID, Value::Number(number @ 0))
            | (
                PAYLOAD_FORMAT | REQUEST_PROBLEM_INFORMATION | REQUEST_RESPONSE_INFORMATION,
                Value::Number(number @ 2..),
            ) => Err(Fault::protocol(format_args!("property {id:#04X} cannot be {number}"))),
            (RESPONSE_TOPIC, Value::Text(topic))
                if topic.0.is_empty() || path::has_wildcard(topic.as_str()) =>
            {
                Err(Fault::protocol("the response topic is empty or holds a wildcard")) // [MQTT-3.3.2-14]
            }
            _ => Ok(()),
        }
    }
}

const fn set(ids: &[u8]) -> u64 {
    match ids {
        [] => 0,
        [id, rest @ ..] => 1 << *id | set(rest),
    }
}
