//! The message that a client leaves for when it is gone.

use std::thread::sleep;
use std::time::{Duration, Instant};

use mqtt_proto::v5::{Disconnect, DisconnectReasonCode, UserProperty, WillProperties};

use crate::leaving::ACCIDENTS;
use crate::support::*;

#[test]
fn every_accident_publishes_the_will_once() {
    let broker = Broker::start();
    let mut watcher = broker.subscriber("watcher", "+/state", 2);
    for (round, end) in ACCIDENTS.into_iter().enumerate() {
        let login = Login::new("leaver").version(VERSIONS[round % 3]).keep_alive(2).will(will().qos(1));
        end(&broker, broker.connect(login));
        assert_eq!(watcher.expect("lamp/state", "gone").qos, 1);
        watcher.expect_nothing();
    }
}

#[test]
fn a_polite_goodbye_discards_the_will_unless_it_asks_otherwise() {
    let broker = Broker::start();
    let mut watcher = broker.subscriber("watcher", "+/state", 0);
    for version in VERSIONS {
        broker.connect(Login::new("lamp").version(version).will(will())).disconnect();
    }
    watcher.expect_nothing();
    let mut lamp = broker.connect(Login::new("lamp").will(will()));
    lamp.send(Disconnect::new(DisconnectReasonCode::DisconnectWithWillMessage).into());
    watcher.expect_topics(&["lamp/state"]);
}

#[test]
fn a_will_is_retained_queued_and_broadcast_like_any_message() {
    let broker = Broker::start();
    let sleeper = broker.absent_subscriber("sleeper", "lamp/state", 2);
    broker.connect(Login::new("lamp").will(will().qos(2).retained())).reset();
    broker.wait_for_metric("topic16_queued_messages", 1);
    let mut sleeper = broker.connect(sleeper);
    sleeper.expect("lamp/state", "gone");
    assert!(broker.subscriber("late", "lamp/state", 0).expect("lamp/state", "gone").retain);

    broker.connect(Login::new("hub").will(Message::new("*/state", "hub gone"))).reset();
    sleeper.expect("lamp/state", "hub gone");
}

#[test]
fn a_will_carries_its_properties() {
    let broker = Broker::start();
    let mut watcher = broker.subscriber("watcher", "lamp/state", 0);
    let sent = WillProperties {
        delay_interval: Some(0),
        message_expiry_interval: Some(600),
        content_type: Some("text/plain".into()),
        user_properties: vec![UserProperty { name: "room".into(), value: "hall".into() }],
        ..WillProperties::default()
    };
    broker.connect(Login::new("lamp").will_with(will(), sent.clone())).reset();
    let arrived = watcher.message().properties;
    assert_eq!((arrived.content_type, arrived.user_properties), (sent.content_type, sent.user_properties));
    assert!(matches!(arrived.message_expiry_interval, Some(590..=600)));
}

#[test]
fn a_will_waits_for_its_delay_or_the_end_of_the_session_whichever_is_first() {
    let broker = Broker::start();
    let mut watcher = broker.subscriber("watcher", "lamp/state", 0);
    for (delay, expiry) in [(1, 600), (600, 1), (600, 0)] {
        let lamp = broker.connect(delayed_will(delay).expiry(expiry));
        let start = Instant::now();
        lamp.reset();
        watcher.expect_topics(&["lamp/state"]);
        assert!(start.elapsed() >= Duration::from_millis(950) * delay.min(expiry));
    }
}

#[test]
fn coming_back_in_time_cancels_a_delayed_will_but_a_clean_start_fires_it() {
    let broker = Broker::start();
    let mut watcher = broker.subscriber("watcher", "lamp/state", 0);
    broker.connect(delayed_will(2).persistent()).reset();
    let lamp = broker.connect(delayed_will(600).persistent());
    sleep(Duration::from_millis(3_200));
    watcher.expect_nothing();

    lamp.reset();
    broker.connect("lamp");
    watcher.expect_topics(&["lamp/state"]);
}

#[test]
fn a_delayed_will_outlasts_a_restart() {
    let mut broker = Broker::start();
    let watcher = broker.absent_subscriber("watcher", "lamp/state", 1);
    broker.connect(delayed_will(2).persistent()).reset();
    broker.wait_for_log(&["\"lamp\"", "disconnected"]);
    broker.restart(Signal::TERM);
    broker.connect(watcher).expect_topics(&["lamp/state"]);
}

#[test]
fn the_will_of_a_replaced_connection_comes_before_its_successors_first_message() {
    let broker = Broker::with("workers = 4");
    let mut watcher = broker.subscriber("watcher", "lamp/state", 0);
    let login = Login::new("lamp").version(Version::V311).will(will().retained());
    let mut connections = vec![broker.connect(&login)];
    for _ in 0..100 {
        let mut lamp = broker.connect(&login);
        lamp.publish(Message::new("lamp/state", "online").retained());
        watcher.expect("lamp/state", "gone");
        watcher.expect("lamp/state", "online");
        connections.push(lamp);
    }
}

#[test]
fn the_will_of_a_broken_connection_comes_before_its_successors_first_message() {
    let broker = Broker::with("workers = 4");
    let mut watcher = broker.subscriber("watcher", "lamp/state", 0);
    let hello = [Login::new("lamp").will(will()).packet(), Message::new("lamp/state", "online").packet(0)];
    let hello = hello.map(|packet| encode(Version::V500, packet)).concat();
    let mut old = broker.connect(Login::new("lamp").will(will()));
    for _ in 0..1_000 {
        let mut new = Client::over(broker.socket("mqtt"), Version::V500);
        old.reset();
        new.send_bytes(&hello);
        watcher.expect("lamp/state", "gone");
        watcher.expect("lamp/state", "online");
        old = new;
    }
}

#[test]
fn the_will_of_a_persistent_session_is_published_after_a_crash() {
    let mut broker = Broker::start();
    let watcher = broker.absent_subscriber("watcher", "lamp/state", 1);
    let _lamp = broker.connect(delayed_will(0).persistent());
    broker.restart(Signal::KILL);
    broker.connect(watcher).expect_topics(&["lamp/state"]);
}

fn will() -> Message {
    Message::new("lamp/state", "gone")
}

fn delayed_will(seconds: u32) -> Login {
    let properties = WillProperties { delay_interval: Some(seconds), ..WillProperties::default() };
    Login::new("lamp").will_with(will().qos(1), properties)
}
