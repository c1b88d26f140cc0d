//! Lines: an endpoint's name, its stages' names with commas between, then filters to bind with.
//! The configuration must take exactly the documented names, and every chain that it takes must work.

#![no_main]

use mqtt_proto::{
    QosPid, TopicFilter,
    v5::{Packet, Publish},
};
use serde_json::json;
use topic16::internals::{Filter, is_unprintable};
use topic16_fuzz::{BROKER, Line, assert_idle, files};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some(text) = files::plain_text(data) else { return };
    let [endpoint, stages, filters @ ..] = &text.split('\n').collect::<Vec<_>>()[..] else { return };
    let stages: Vec<_> = stages.split_terminator(',').take(4).collect();

    // A JSON string is a TOML string too.
    let config = files::configuration(&format!("[endpoints]\n{} = {}", json!(endpoint), json!(stages)));
    let stands_once = |stage| stages.iter().filter(|&other| other == stage).count() == 1;
    let is_valid = is_name(endpoint) && stages.iter().all(|stage| is_name(stage) && stands_once(stage));
    assert_eq!(config.is_ok(), is_valid, "{:?}", config.err());
    let Ok(config) = config else { return };

    BROKER.set_endpoints(&config.endpoints);
    let names: Vec<_> = stages.iter().map(|stage| format!("{stage}@{endpoint}")).collect();
    filters.iter().take(4).for_each(|filter| check_binding(filter, endpoint, &names));
    check_chain(endpoint, &names);
    assert_idle();
});

fn is_name(name: &str) -> bool {
    (1..=255).contains(&name.len())
        && !name.contains(['/', '+', '#', '@'])
        && !is_unprintable(name)
        && name != "*"
        && !name.starts_with('$')
}

/// A filter binds exactly if it is written as a binding of a declared name, and only one client at a time.
fn check_binding(text: &str, endpoint: &str, stages: &[String]) {
    let Ok(filter) = Filter::parse(text, BROKER.limits().max_topic_depth) else { return };
    if TopicFilter::is_invalid(text).0 {
        return;
    }
    let is_ordinary = !matches!(filter.pattern.split('/').next(), Some("$endpoint" | "$stage"));
    let binds = text.strip_prefix("$endpoint/") == Some(endpoint)
        || stages.iter().any(|stage| text.starts_with(&format!("$stage/{stage}/")));
    let (mut first, mut second) = (Line::client(), Line::client());
    assert_eq!(first.subscribe(text), is_ordinary || binds, "{text:?}");
    assert_eq!(second.subscribe(text), is_ordinary, "{text:?}");
    drop(first);
    assert_eq!(second.subscribe(text), is_ordinary || binds, "{text:?}");
}

/// A message to the endpoint meets each stage, the farthest first, and then its reader.
fn check_chain(endpoint: &str, stages: &[String]) {
    let message = |topic: &str, payload: &str| {
        Publish::new(QosPid::Level0, topic.try_into().unwrap(), payload.to_owned().into())
    };
    let subscriber = |filter: &str| {
        let mut line = Line::client();
        assert!(line.subscribe(filter), "{filter:?} is refused");
        line
    };
    let path = format!("{endpoint}/t");
    let mut holders: Vec<_> = stages.iter().map(|stage| subscriber(&format!("$stage/{stage}/#"))).collect();
    let (mut reader, mut payload) = (subscriber(&path), "sent");
    Line::client().exchange(message(&path, payload));
    for (stage, holder) in stages.iter().zip(&mut holders).rev() {
        let [Packet::Publish(question)] = &holder.packets()[..] else { panic!("{stage:?} is not asked") };
        assert_eq!(
            (&*question.topic_name, &*question.payload),
            (&*format!("$stage/{stage}/t"), payload.as_bytes())
        );
        payload = stage;
        let mut answer = message(question.properties.response_topic.as_ref().unwrap(), payload);
        answer.properties.correlation_data = question.properties.correlation_data.clone();
        assert_eq!(holder.exchange(answer), []);
    }
    assert_eq!(reader.packets(), [message(&path, payload).into()]);
}
