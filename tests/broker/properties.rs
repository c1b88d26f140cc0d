//! MQTT 5 properties: passed on, counted down, aliased, and obeyed.

use std::collections::HashMap;
use std::thread::sleep;
use std::time::Duration;

use mqtt_proto::v5::{PublishProperties, UserProperty};

use crate::support::*;

#[test]
fn properties_reach_mqtt_5_subscribers_by_every_road_and_mqtt_3_by_none() {
    let pair = |name: &str, value: &str| UserProperty { name: name.into(), value: value.into() };
    let properties = PublishProperties {
        payload_is_utf8: Some(true),
        response_topic: Some("reply/to".try_into().unwrap()),
        correlation_data: Some(vec![0, 0xFF, 7].into()),
        content_type: Some("text/plain".into()),
        user_properties: vec![pair("z", "1"), pair("a", &"é".repeat(100)), pair("z", "0")],
        ..PublishProperties::default()
    };
    let mut broker = Broker::start();
    let absent = broker.absent_subscriber("absent", "a/b", 1);
    let mut live = broker.subscriber("live", "a/b", 1);
    let mut old = broker.subscriber(Login::new("old").version(Version::V311), "a/b", 1);
    for qos in 0..=1 {
        let message =
            Message { properties: properties.clone(), ..Message::new("a/b", "x").qos(qos).retained() };
        broker.publish(message.with(|properties| properties.topic_alias = Some(3)));
        assert_eq!(live.expect("a/b", "x").properties, properties);
        old.expect("a/b", "x");
    }
    broker.restart(Signal::KILL);
    assert_eq!(broker.connect(absent).expect("a/b", "x").properties, properties);
    assert_eq!(broker.subscriber("late", "a/b", 0).expect("a/b", "x").properties, properties);
}

#[test]
fn a_waiting_message_expires_or_arrives_with_the_time_it_has_left() {
    let mut broker = Broker::start();
    let absent = broker.absent_subscriber("absent", "a/+", 1);
    broker.publish_all([("a/brief", 1), ("a/lasting", 600)].map(|(topic, seconds)| {
        let message = Message::new(topic, "x").qos(1).retained();
        message.with(|properties| properties.message_expiry_interval = Some(seconds))
    }));
    broker.restart(Signal::TERM);
    sleep(Duration::from_millis(2_100));
    for mut client in [broker.connect(absent), broker.subscriber("late", "a/+", 1)] {
        let left = client.expect("a/lasting", "x").properties.message_expiry_interval;
        assert!(matches!(left, Some(500..=598)), "{left:?}");
        client.expect_nothing();
    }
    assert!(broker.dropped("expired") >= 1);
}

#[test]
fn a_client_may_set_use_and_change_aliases_which_end_with_its_connection() {
    let broker = Broker::with("[limits]\nmax_topic_aliases = 2");
    let mut subscriber = broker.subscriber("subscriber", "#", 0);
    let aliased =
        |topic, alias| Message::new(topic, "x").with(|properties| properties.topic_alias = Some(alias));
    let login = Login::new("publisher").persistent();
    let mut publisher = broker.connect(&login);
    assert_eq!(publisher.welcome.properties.topic_alias_max, Some(2));
    for (topic, alias, meant) in [
        ("a/1", 1, "a/1"),
        ("a/2", 2, "a/2"),
        ("", 1, "a/1"),
        ("a/3", 1, "a/3"),
        ("", 1, "a/3"),
        ("", 2, "a/2"),
    ] {
        publisher.publish(aliased(topic, alias));
        subscriber.expect(meant, "x");
    }
    let mut publisher = broker.connect(&login);
    publisher.send(aliased("", 1).packet(0));
    publisher.expect_disconnect(0x82);
}

#[test]
fn the_broker_uses_as_many_aliases_as_the_client_allows_and_starts_afresh_on_each_connection() {
    let broker = Broker::start();
    let login = Login::new("client").persistent().with(|properties| properties.topic_alias_max = Some(2));
    for qos in [0, 1, 2] {
        let mut client = broker.subscriber(&login, "room/+", qos);
        let topic = |number| format!("room/temperature-{}", number / 3 % 4);
        broker.publish_all((0..24).map(|number| Message::numbered(topic(number), number, 0).qos(qos)));
        let (mut aliases, mut shortened) = (HashMap::new(), 0);
        for number in 0..24 {
            let mut message = client.message();
            if let Some(alias) = message.properties.topic_alias {
                assert!((1..=2).contains(&alias));
                if message.topic.is_empty() {
                    message.topic.clone_from(&aliases[&alias]);
                    shortened += 1;
                }
                aliases.insert(alias, message.topic.clone());
            }
            assert_eq!((message.number(), message.topic), (number, topic(number)));
        }
        assert!(shortened > 0, "no alias was used at QoS {qos}");
        client.expect_nothing();
    }
}

#[test]
fn a_message_too_large_for_a_client_is_counted_and_holds_nothing_up() {
    let broker = Broker::start();
    let login =
        Login::new("tiny").receive_maximum(1).with(|properties| properties.max_packet_size = Some(100));
    broker.publish(Message::numbered("a/b", 0, 200).qos(1).retained());
    let mut tiny = broker.subscriber(login, "a/b", 2);
    tiny.expect_nothing();
    for (qos, overhead) in [(0, 8), (1, 10), (2, 10)] {
        let sizes = [(1, 101 - overhead), (2, 100 - overhead)];
        broker.publish_all(sizes.map(|(number, size)| Message::numbered("a/b", number, size).qos(qos)));
        tiny.expect_numbers([2]);
    }
    assert_eq!(broker.dropped("too_large"), 4);
    broker.wait_for_log(&["client \"tiny\"", "dropping messages"]);
}

#[test]
fn a_dropped_message_sets_no_alias() {
    let broker = Broker::start();
    let login = Login::new("tiny").with(|properties| {
        properties.max_packet_size = Some(100);
        properties.topic_alias_max = Some(5);
    });
    let mut tiny = broker.subscriber(login, "room/temperature", 0);
    broker
        .publish_all([Message::numbered("room/temperature", 0, 200), Message::new("room/temperature", "x")]);
    tiny.expect("room/temperature", "x");
}

#[test]
fn a_disconnect_may_be_of_any_legal_length() {
    let broker = Broker::start();
    let mut watcher = broker.subscriber("watcher", "#", 0);
    for body in [&[][..], &[0], &[0, 0], &[0, 5, 0x1F, 0, 2, b'o', b'k']] {
        let mut client = broker.connect(Login::new("client").will(Message::new("a/will", "x")));
        client.send_bytes(&frame(0xE0, &[body]));
        client.expect_closed();
    }
    watcher.expect_nothing();
}

#[test]
fn text_that_a_subscriber_may_hang_up_on_is_not_sent_to_it() {
    let broker = Broker::start();
    broker.publish(Message::new("a/\u{1}", "poison").qos(1).retained());
    let mut subscriber = broker.subscriber("reader", "#", 1);
    for qos in [0, 1] {
        let in_property =
            Message::new("a/b", "poison").with(|properties| properties.content_type = Some("\t".into()));
        let messages =
            [Message::new("a/\u{7F}", "poison"), Message::new("a/\u{FFFF}", "poison"), in_property];
        broker.publish_all(
            messages.into_iter().chain([Message::new("a/é", "fine")]).map(|message| message.qos(qos)),
        );
        subscriber.expect("a/é", "fine");
    }
    assert_eq!(broker.dropped("unprintable"), 7);
}
