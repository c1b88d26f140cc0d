//! Endpoints and stages on one node.

mod binding;
mod broadcasts;
mod chains;
mod failures;
mod other_clients;
mod qos;

use mqtt_proto::v5::UserProperty;

use crate::support::{Broker, Client, Message};

pub const ONE_STAGE: &str = "[endpoints]\nB = ['b1']";
pub const TWO_ENDPOINTS: &str = "[endpoints]\nA = ['a1', 'a2', 'a3']\nB = ['b1', 'b2']";

/// A client that holds `stage@endpoint` for every topic.
pub fn holder(broker: &Broker, stage: &str) -> Client {
    broker.subscriber(stage, &format!("$stage/{stage}/#"), 0)
}

pub fn answer(question: &Message, payload: impl Into<Vec<u8>>) -> Message {
    let topic = question.properties.response_topic.as_ref().unwrap();
    Message::new(&**topic, payload)
        .with(|properties| properties.correlation_data = question.properties.correlation_data.clone())
}

/// Takes the next message at a stage, and moves it on with `suffix` added.
pub fn pass(stage: &mut Client, suffix: &str) -> Message {
    let question = stage.message();
    stage.publish(answer(&question, format!("{}{suffix}", question.text())));
    question
}

pub fn with_property(message: Message, name: &str, value: &str) -> Message {
    let property = UserProperty { name: name.into(), value: value.into() };
    message.with(|properties| properties.user_properties.push(property))
}

pub fn user_properties(message: &Message) -> Vec<(&str, &str)> {
    message.properties.user_properties.iter().map(|pair| (&*pair.name, &*pair.value)).collect()
}
