//! A PUBLISH as tests write and read it, in any version of MQTT.

use std::ops::Range;

use bytes::Bytes;
use mqtt_proto::QosPid;
use mqtt_proto::v5::{Packet, Publish, PublishProperties};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Message {
    pub topic: String,
    pub payload: Bytes,
    pub qos: u8,
    pub retain: bool,
    pub dup: bool,
    /// The packet identifier; 0 at QoS 0.
    pub id: u16,
    pub properties: PublishProperties,
    /// In ascending order.
    pub subscription_ids: Vec<u32>,
}

impl Message {
    pub fn new(topic: impl Into<String>, payload: impl Into<Vec<u8>>) -> Self {
        Self { topic: topic.into(), payload: payload.into().into(), ..Self::default() }
    }

    /// A message whose payload is `number`, padded with spaces to at least `size` bytes.
    pub fn numbered(topic: impl Into<String>, number: usize, size: usize) -> Self {
        let mut payload = number.to_string().into_bytes();
        payload.extend_from_slice(&vec![b' '; size.saturating_sub(payload.len())]);
        Self::new(topic, payload)
    }

    /// One [`Message::numbered`] for each of `numbers`.
    pub fn series(topic: &str, qos: u8, numbers: Range<usize>, size: usize) -> impl Iterator<Item = Self> {
        numbers.map(move |number| Self::numbered(topic, number, size).qos(qos))
    }

    pub fn qos(self, qos: u8) -> Self {
        Self { qos, ..self }
    }

    pub fn retained(self) -> Self {
        Self { retain: true, ..self }
    }

    pub fn with(mut self, change: impl FnOnce(&mut PublishProperties)) -> Self {
        change(&mut self.properties);
        self
    }

    pub fn text(&self) -> &str {
        str::from_utf8(&self.payload).unwrap()
    }

    /// The number of a message made by [`Message::numbered`].
    pub fn number(&self) -> usize {
        let digits = self.payload.split(|&byte| byte == b' ').next().unwrap();
        str::from_utf8(digits).unwrap().parse().unwrap()
    }

    pub fn packet(&self, id: u16) -> Packet {
        let qos_pid = match self.qos {
            0 => QosPid::Level0,
            1 => QosPid::Level1(id.try_into().unwrap()),
            _ => QosPid::Level2(id.try_into().unwrap()),
        };
        Packet::Publish(Publish {
            dup: self.dup,
            retain: self.retain,
            qos_pid,
            topic_name: self.topic.as_str().try_into().unwrap(),
            payload: self.payload.clone(),
            properties: self.properties.clone(),
        })
    }

    pub(super) fn received(publish: Publish, subscription_ids: Vec<u32>) -> Self {
        Self {
            topic: (*publish.topic_name).into(),
            payload: publish.payload,
            qos: publish.qos_pid.qos() as u8,
            retain: publish.retain,
            dup: publish.dup,
            id: publish.qos_pid.pid().map_or(0, |id| id.value()),
            properties: publish.properties,
            subscription_ids,
        }
    }
}
