//! What a stage is sent, and what it answers.

use compact_str::{CompactString, format_compact};

use super::{STAGE_GROUP, journey::Journey};
use crate::{
    broker::NodeId,
    message::{Message, OwnedMessage},
    path,
    wire::mqtt::properties::{
        self, CORRELATION_DATA, PAYLOAD_FORMAT, RESPONSE_TOPIC, Text, USER_PROPERTY, Value,
    },
};

const FROM: Text = Text(b"from");
const TO: Text = Text(b"to");
const DROP: Text = Text(b"drop");

pub struct Answer<'a> {
    pub stage: &'a str,
    /// The Correlation Data.
    pub number: u64,
    /// The rest of it, if another node asked.
    pub asker: Option<NodeId>,
    /// `None` drops the message.
    pub payload: Option<&'a [u8]>,
}

/// The path on which a stage receives a message: its own name in place of the group.
pub fn path_at(stage: &str, path: &str) -> CompactString {
    format_compact!("{STAGE_GROUP}/{stage}{}", &path[path::split(path).0.len()..])
}

/// A journey's message as a stage gets it on `path`, at QoS 0: should it be lost, so is the
/// connection that was to answer, and its publisher is told.
pub fn ask<'a>(
    journey: &'a Journey,
    path: &'a str,
    (number, asker): (u64, Option<NodeId>),
    encoded: &'a mut Vec<u8>,
) -> Message<'a> {
    let message = journey.message.view();
    let stage = journey.next_stage().map_or("", |stage| stage);
    encoded.clear();
    properties::write(encoded, RESPONSE_TOPIC, &[&path.as_bytes()[..STAGE_GROUP.len() + 1 + stage.len()]]);
    let correlation = [number, asker.unwrap_or_default().0].map(u64::to_be_bytes);
    properties::write(
        encoded,
        CORRELATION_DATA,
        &[correlation[..1 + usize::from(asker.is_some())].as_flattened()],
    );
    properties::write(encoded, USER_PROPERTY, &[FROM.0, journey.plan.from.as_bytes()]);
    properties::write(encoded, USER_PROPERTY, &[TO.0, journey.plan.to.as_bytes()]);
    for property in properties::iter(message.properties) {
        // With `drop` among them, a stage that sends back what it got would drop the message.
        let is_ours = matches!(property.id, RESPONSE_TOPIC | CORRELATION_DATA)
            || matches!(property.value, Value::Pair(FROM | TO | DROP, _));
        if !is_ours {
            encoded.extend_from_slice(property.encoded);
        }
    }
    Message { properties: encoded, expires_at: message.expires_at, ..Message::new(path, message.payload) }
}

/// Gives a message the payload that a stage answered with.
pub fn amend(message: &mut OwnedMessage, payload: &[u8]) {
    let old = message.view();
    if old.payload == payload {
        return;
    }
    // A subscriber may hang up on bytes that claim to be text [MQTT-3.3.2-4].
    let kept = properties::iter(old.properties)
        .filter(|property| property.id != PAYLOAD_FORMAT || str::from_utf8(payload).is_ok());
    let properties: Vec<u8> = kept.flat_map(|property| property.encoded).copied().collect();
    *message = OwnedMessage::from(&Message { payload, properties: &properties, ..old });
}

impl<'a> Answer<'a> {
    /// `None` if it has no Correlation Data that could be the broker's.
    pub fn read(message: Message<'a>) -> Option<Self> {
        let (mut asked, mut payload) = (None, Some(message.payload));
        for property in properties::iter(message.properties) {
            match property.value {
                Value::Binary(correlation) => {
                    let word = |word: &[u8; 8]| u64::from_be_bytes(*word);
                    asked = match correlation.as_chunks() {
                        ([number], []) => Some((word(number), None)),
                        ([number, asker], []) => Some((word(number), Some(NodeId(word(asker))))),
                        _ => None,
                    }
                }
                Value::Pair(DROP, _) => payload = None,
                _ => {}
            }
        }
        let (number, asker) = asked?;
        Some(Self { stage: path::split(message.path).1?, number, asker, payload })
    }
}
