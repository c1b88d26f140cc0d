//! The packets that the broker sends.
//!
//! mqttbytes writes all but PUBLISH, for which it would want its own copy of the path and properties.

use bytes::BytesMut;
pub use mqttbytes::v5::{
    ConnAckProperties, ConnectReturnCode, PubAckReason, SubscribeReasonCode, UnsubAckReason,
};
use mqttbytes::{QoS, v4, v5};

use super::{
    Fault, decode,
    properties::{self, Value},
};
use crate::{
    message::Message,
    path,
    wire::{Alias, Dialect, Framing},
};

/// The largest Remaining Length.
const MAX_BODY: usize = 268_435_455;

/// A packet other than PUBLISH. MQTT 3 gets the nearest thing that it can say.
#[derive(Debug)]
pub enum Reply {
    ConnAck { code: ConnectReturnCode, session_present: bool, properties: Box<ConnAckProperties> },
    PubAck { id: u16, reason: PubAckReason },
    PubRec { id: u16, reason: PubAckReason },
    PubRel { id: u16, known: bool },
    PubComp { id: u16, known: bool },
    SubAck { id: u16, codes: Vec<SubscribeReasonCode> },
    UnsubAck { id: u16, reasons: Vec<UnsubAckReason> },
    PingResp,
    Disconnect(Fault),
}

impl Reply {
    #[inline(always)]
    pub fn write(self, dialect: Dialect, out: &mut BytesMut) {
        let written = if dialect == Dialect::Mqtt5 { self.write_v5(out) } else { self.write_v3(out) };
        // Only a body over 256 MiB fails, and no reply is longer than its request.
        debug_assert!(written.is_ok());
    }

    #[inline(always)]
    fn write_v5(self, out: &mut BytesMut) -> Result<usize, mqttbytes::Error> {
        // mqttbytes miscounts a reason code with no properties; an empty list comes out right.
        macro_rules! ack {
            ($packet:ident, $properties:ident, $id:expr, $failure:expr) => {
                match $failure {
                    None => v5::$packet::new($id),
                    Some(reason) => {
                        let empty = v5::$properties { reason_string: None, user_properties: Vec::new() };
                        v5::$packet { pkid: $id, reason, properties: Some(empty) }
                    }
                }
                .write(out)
            };
        }
        match self {
            Self::ConnAck { code, session_present, properties } => {
                v5::ConnAck { session_present, code, properties: Some(*properties) }.write(out)
            }
            Self::PubAck { id, reason } => {
                ack!(PubAck, PubAckProperties, id, (reason != PubAckReason::Success).then_some(reason))
            }
            Self::PubRec { id, reason } => ack!(PubRec, PubRecProperties, id, pubrec_reason(reason)),
            Self::PubRel { id, known } => {
                ack!(
                    PubRel,
                    PubRelProperties,
                    id,
                    (!known).then_some(v5::PubRelReason::PacketIdentifierNotFound)
                )
            }
            Self::PubComp { id, known } => {
                ack!(
                    PubComp,
                    PubCompProperties,
                    id,
                    (!known).then_some(v5::PubCompReason::PacketIdentifierNotFound)
                )
            }
            Self::SubAck { id, codes } => v5::SubAck::new(id, codes).write(out),
            Self::UnsubAck { id, reasons } => v5::UnsubAck { pkid: id, reasons, properties: None }.write(out),
            Self::PingResp => v5::PingResp.write(out),
            // Here it is the empty list that mqttbytes gets wrong: it leaves out the reason code.
            Self::Disconnect(fault) => {
                v5::Disconnect { reason_code: fault.code, properties: None }.write(out)
            }
        }
    }

    #[inline(always)]
    fn write_v3(self, out: &mut BytesMut) -> Result<usize, mqttbytes::Error> {
        match self {
            Self::ConnAck { code, session_present, .. } => {
                v3_connect_code(code).map_or(Ok(0), |code| v4::ConnAck::new(code, session_present).write(out))
            }
            Self::PubAck { id, .. } => v4::PubAck::new(id).write(out),
            Self::PubRec { id, .. } => v4::PubRec::new(id).write(out),
            Self::PubRel { id, .. } => v4::PubRel::new(id).write(out),
            Self::PubComp { id, .. } => v4::PubComp::new(id).write(out),
            Self::SubAck { id, codes } => {
                let granted = |code| mqttbytes::qos(code as u8).map(v4::SubscribeReasonCode::Success);
                let codes =
                    codes.into_iter().map(|code| granted(code).unwrap_or(v4::SubscribeReasonCode::Failure));
                v4::SubAck::new(id, codes.collect()).write(out)
            }
            Self::UnsubAck { id, .. } => v4::UnsubAck::new(id).write(out),
            Self::PingResp => v4::PingResp.write(out),
            Self::Disconnect(_) => Ok(0),
        }
    }
}

fn pubrec_reason(reason: PubAckReason) -> Option<v5::PubRecReason> {
    match reason {
        PubAckReason::Success => None,
        PubAckReason::NoMatchingSubscribers => Some(v5::PubRecReason::NoMatchingSubscribers),
        PubAckReason::NotAuthorized => Some(v5::PubRecReason::NotAuthorized),
        PubAckReason::QuotaExceeded => Some(v5::PubRecReason::QuotaExceeded),
        PubAckReason::ImplementationSpecificError => Some(v5::PubRecReason::ImplementationSpecificError),
        _ => Some(v5::PubRecReason::UnspecifiedError),
    }
}

/// `None` where MQTT 3 closes the connection without a CONNACK.
fn v3_connect_code(code: ConnectReturnCode) -> Option<v4::ConnectReturnCode> {
    use ConnectReturnCode::*;
    Some(match code {
        Success => v4::ConnectReturnCode::Success,
        UnsupportedProtocolVersion => v4::ConnectReturnCode::RefusedProtocolVersion,
        ClientIdentifierNotValid => v4::ConnectReturnCode::BadClientId,
        ServerUnavailable | ServerBusy | QuotaExceeded => v4::ConnectReturnCode::ServiceUnavailable,
        BadUserNamePassword => v4::ConnectReturnCode::BadUserNamePassword,
        NotAuthorized => v4::ConnectReturnCode::NotAuthorized,
        _ => return None,
    })
}

/// See [`Framing::encode`].
#[inline(always)]
pub fn publishes(framing: &Framing, messages: &[Message<'_>], out: &mut Vec<u8>) -> usize {
    let Framing { terms, .. } = framing;
    let first_byte =
        0x30 | u8::from(framing.duplicate) << 3 | (terms.qos as u8) << 1 | u8::from(terms.retain);
    let is_v5 = framing.dialect == Dialect::Mqtt5;
    let id_len = if terms.qos == QoS::AtMostOnce { 0 } else { 2 };
    let alias = match framing.alias {
        Alias::None => None,
        Alias::Define(number) | Alias::Use(number) => Some(number),
    };
    let ids_len: usize = terms.subscription_ids.iter().map(|id| 1 + variable_len(id.get() as usize)).sum();
    let receiver_properties_len = ids_len + alias.map_or(0, |_| 3);

    let (mut written, mut checked_path) = (0, "");
    for message in messages {
        if !(std::ptr::eq(message.path, checked_path) && message.properties.is_empty())
            && is_unprintable(message)
        {
            continue;
        }
        checked_path = message.path;
        let alias_is_known = matches!(framing.alias, Alias::Use(_)) || (alias.is_some() && written > 0);
        let path = if alias_is_known { "" } else { message.path };
        let properties_len =
            message.properties.len() + message.expires_at.map_or(0, |_| 5) + receiver_properties_len;
        let v5_len = if is_v5 { variable_len(properties_len) + properties_len } else { 0 };
        let body_len = 2 + path.len() + id_len + v5_len + message.payload.len();
        let len = 1 + variable_len(body_len) + body_len;
        if len > framing.max_packet_size as usize || body_len > MAX_BODY || path.len() > u16::MAX.into() {
            continue; // [MQTT-3.1.2-25]
        }
        out.reserve(len);
        out.push(first_byte);
        put_variable(out, body_len);
        out.extend_from_slice(&(path.len() as u16).to_be_bytes());
        out.extend_from_slice(path.as_bytes());
        if id_len > 0 {
            out.extend_from_slice(&framing.packet_id.to_be_bytes());
        }
        if is_v5 {
            put_variable(out, properties_len);
            if properties_len > 0 {
                put_properties(out, message, framing, alias);
            }
        }
        out.extend_from_slice(message.payload);
        written += 1;
    }
    written
}

/// See [`Framing::head`]. It is the packet for no payload, with another length.
pub fn publish_head(framing: &Framing, message: &Message<'_>) -> Option<Vec<u8>> {
    let mut bare = Vec::new();
    publishes(framing, &[Message { payload: &[], ..*message }], &mut bare);
    let frame = decode::frame(&bare, usize::MAX).ok()??;
    let (mut head, body_len) = (Vec::with_capacity(bare.len() + 3), frame.body.len() + message.payload.len());
    head.push(frame.first_byte);
    put_variable(&mut head, body_len);
    head.extend_from_slice(frame.body);
    (head.len() + message.payload.len() <= framing.max_packet_size as usize && body_len <= MAX_BODY)
        .then_some(head)
}

/// Whether its path or a property holds text that must not go to an MQTT client.
#[inline]
pub fn is_unprintable(message: &Message<'_>) -> bool {
    path::is_unprintable(message.path)
        || properties::iter(message.properties).any(|property| match property.value {
            Value::Text(text) => text.is_unprintable(),
            Value::Pair(name, value) => name.is_unprintable() || value.is_unprintable(),
            Value::Number(_) | Value::Binary(_) => false,
        })
}

fn put_properties(out: &mut Vec<u8>, message: &Message<'_>, framing: &Framing, alias: Option<u16>) {
    out.extend_from_slice(message.properties);
    if let Some(expires_at) = message.expires_at {
        out.push(properties::MESSAGE_EXPIRY);
        out.extend_from_slice(&expires_at.seconds_left().to_be_bytes()); // [MQTT-3.3.2-6]
    }
    if let Some(number) = alias {
        out.push(properties::TOPIC_ALIAS);
        out.extend_from_slice(&number.to_be_bytes());
    }
    for id in &framing.terms.subscription_ids {
        out.push(properties::SUBSCRIPTION_ID);
        put_variable(out, id.get() as usize);
    }
}

#[inline]
fn put_variable(out: &mut Vec<u8>, mut value: usize) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

#[inline]
fn variable_len(value: usize) -> usize {
    (value | 1).ilog2() as usize / 7 + 1
}
