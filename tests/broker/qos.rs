//! The QoS 1 and 2 exchanges, packet by packet, and flow control in both directions.

use std::thread::sleep;
use std::time::Duration;

use mqtt_proto::v5::{Pubrec, PubrecReasonCode};

use crate::support::*;

#[test]
fn a_message_arrives_at_the_lower_of_the_two_qos() {
    let broker = Broker::start();
    for version in VERSIONS {
        let mut client = broker.connect(Login::new("client").version(version));
        for (granted, published) in (0..3).flat_map(|granted| (0..3).map(move |qos| (granted, qos))) {
            client.subscribe("a/b", granted);
            client.publish(Message::new("a/b", "x").qos(published));
            let message = client.expect("a/b", "x");
            assert_eq!((message.qos, message.dup, message.retain), (granted.min(published), false, false));
        }
    }
}

#[test]
fn a_repeated_qos_2_publish_is_forwarded_once_until_it_is_released() {
    let broker = Broker::start();
    let mut subscriber = broker.subscriber("subscriber", "a/b", 2);
    for version in VERSIONS {
        let mut publisher = broker.connect(Login::new("publisher").version(version));
        for text in ["first use of the id", "second use"] {
            for dup in [false, true] {
                publisher.send(Message { dup, ..Message::new("a/b", text).qos(2) }.packet(9));
                assert_eq!(publisher.receive(), Some(Reply::Pubrec { id: 9, code: 0 }));
            }
            publisher.send(packets::pubrel(9));
            assert_eq!(publisher.receive(), Some(Reply::Pubcomp { id: 9, code: 0 }));
            assert!(!subscriber.expect("a/b", text).dup);
        }
    }
    subscriber.expect_nothing();
}

#[test]
fn releasing_an_unknown_id_is_answered() {
    let broker = Broker::start();
    for (version, code) in [(Version::V311, 0), (Version::V500, 0x92)] {
        let mut client = broker.connect(Login::new("client").version(version));
        client.send(packets::pubrel(9));
        assert_eq!(client.receive(), Some(Reply::Pubcomp { id: 9, code }));
    }
}

#[test]
fn acknowledgements_keep_their_order_when_only_some_wait_for_the_disk() {
    let broker = Broker::start();
    broker.absent_subscriber("sleeper", "durable/t", 2);
    let mixed = (0..3_000).map(|number| {
        let topic = if number % 3 == 0 { "durable/t" } else { "unheard/t" };
        Message::numbered(topic, number, 0).qos(1 + (number % 2) as u8)
    });
    // The client checks each acknowledgement against the order in which it sent.
    assert_eq!(
        broker.connect("publisher").try_publish_all(mixed).iter().filter(|&&code| code < 0x80).count(),
        3_000
    );
}

#[test]
fn messages_beyond_the_clients_receive_maximum_wait() {
    let broker = Broker::start();
    let mut client = broker.subscriber(Login::new("narrow").receive_maximum(3), "a/b", 1);
    broker.publish_all(Message::series("a/b", 1, 0..2_000, 0));
    expect_window(&mut client, 3, 2_000);
}

#[test]
fn messages_beyond_the_brokers_own_window_wait() {
    let broker = Broker::with("[limits]\nmax_in_flight = 5");
    for version in VERSIONS {
        let mut client = broker.subscriber(Login::new("client").version(version), "a/b", 1);
        broker.publish_all(Message::series("a/b", 1, 0..50, 0));
        expect_window(&mut client, 5, 50);
    }
}

#[test]
fn a_qos_2_message_holds_its_place_in_the_window_until_it_is_completed_or_refused() {
    let broker = Broker::start();
    let mut client = broker.subscriber(Login::new("narrow").receive_maximum(1), "a/b", 2);
    broker.publish_all(Message::series("a/b", 2, 0..3, 0));
    let id = client.message().id;
    assert_eq!(client.receive(), Some(Reply::Pubrel { id, code: 0 }));
    client.expect_nothing();
    client.send(packets::pubcomp(id));

    let id = client.unacknowledged_message().id.try_into().unwrap();
    client.send(Pubrec::new(id, PubrecReasonCode::UnspecifiedError).into());
    assert!(matches!(client.receive(), Some(Reply::Publish(third)) if third.number() == 2));
}

#[test]
fn a_client_that_exceeds_the_brokers_receive_maximum_is_disconnected() {
    let broker = Broker::with("[limits]\nreceive_maximum = 2");
    let mut client = broker.subscriber("hasty", "a/b", 0);
    assert_eq!(client.welcome.properties.receive_max, Some(2));
    client.publish_all(Message::series("a/b", 2, 0..10, 0));
    for id in 1..=2 {
        client.send(Message::new("a/b", "never released").qos(2).packet(id));
        assert_eq!(client.answer(), Some(Reply::Pubrec { id, code: 0 }));
    }
    client.send(Message::new("a/b", "one too many").qos(2).packet(3));
    client.expect_disconnect(0x93);
}

#[test]
fn an_mqtt_3_client_knows_no_receive_maximum_and_is_not_held_to_it() {
    let broker = Broker::with("[limits]\nreceive_maximum = 2");
    let login = broker.absent_subscriber("sleeper", "a/b", 2);
    let mut publisher = broker.connect(Login::new("old").version(Version::V311));
    publisher.publish_all(Message::series("a/b", 1, 0..50, 0).chain(Message::series("a/b", 2, 50..100, 0)));
    broker.connect(login).expect_numbers(0..100);
}

#[test]
fn a_packet_id_is_not_reused_while_its_message_is_unacknowledged() {
    const COUNT: usize = 66_000;
    let broker = Broker::start();
    let mut client = broker.subscriber("client", "a/b", 1);
    broker.publish_all(Message::series("a/b", 1, 0..COUNT, 0));
    let held = client.unacknowledged_message();
    // The broker may skip the id, or wait for it.
    let mut overtaking = Vec::new();
    while let more @ [_, ..] = &client.drain()[..] {
        overtaking.extend_from_slice(more);
        sleep(Duration::from_millis(100));
    }
    assert!(overtaking.iter().all(|message| message.id != held.id));
    assert!(overtaking.iter().map(Message::number).eq(1..=overtaking.len()));
    client.acknowledge(&held);
    client.expect_numbers(overtaking.len() + 1..COUNT);
}

/// Exactly `window` messages come unacknowledged, and then the rest of `total`, in order.
#[track_caller]
fn expect_window(client: &mut Client, window: usize, total: usize) {
    let first: Vec<_> = (0..window).map(|_| client.unacknowledged_message()).collect();
    assert!(first.iter().map(Message::number).eq(0..window));
    client.expect_nothing();
    first.iter().for_each(|message| client.acknowledge(message));
    client.expect_numbers(window..total);
}
