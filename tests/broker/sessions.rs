//! Sessions that outlive their connection, and what is sent again when they resume.

use std::thread::sleep;
use std::time::Duration;

use mqtt_proto::v5::Disconnect;

use crate::support::*;

#[test]
fn a_session_is_resumed_with_its_subscriptions_until_a_clean_start() {
    let broker = Broker::start();
    for version in VERSIONS {
        let login = Login::new("client").version(version).persistent();
        let client = broker.subscriber(&login, "a/b", 1);
        assert!(!client.welcome.session_present);
        client.reset();

        let mut client = broker.connect(&login);
        // MQTT 3.1 has no such flag.
        assert_eq!(client.welcome.session_present, version != Version::V310);
        broker.publish(Message::new("a/b", "live"));
        client.expect("a/b", "live");
        client.disconnect();

        broker.publish(Message::new("a/b", "discarded").qos(1));
        let mut client = broker.connect(Login::new("client").version(version));
        assert!(!client.welcome.session_present);
        client.publish(Message::new("a/b", "unheard").qos(1));
        client.expect_nothing();
        client.disconnect();
    }
}

#[test]
fn unfinished_deliveries_resume_where_they_stood() {
    let interruptions: [fn(&mut Broker, Client); 4] = [
        |_, client| client.reset(),
        // Left open, so that the next connection takes the session over.
        |_, client| std::mem::forget(client),
        |broker, _| broker.restart(Signal::TERM),
        |broker, _| broker.restart(Signal::KILL),
    ];
    for interrupt in interruptions {
        let mut broker = Broker::start();
        let login = Login::new("client").persistent();
        let mut client = broker.subscriber(&login, "a/b", 2);
        broker.publish_all(Message::series("a/b", 2, 0..3, 0));
        let [received, second, third] = [(); 3].map(|()| client.unacknowledged_message());
        client.acknowledge(&received);
        assert_eq!(client.receive(), Some(Reply::Pubrel { id: received.id, code: 0 }));
        interrupt(&mut broker, client);

        let mut client = broker.connect(&login);
        assert_eq!(client.receive(), Some(Reply::Pubrel { id: received.id, code: 0 }));
        for message in [second, third] {
            assert_eq!(client.receive(), Some(Reply::Publish(Message { dup: true, ..message })));
        }
        client.expect_nothing();
    }
}

#[test]
fn what_is_sent_again_keeps_its_id_and_respects_a_smaller_window() {
    let broker = Broker::start();
    let login = Login::new("client").persistent();
    let mut client = broker.subscriber(&login, "a/b", 1);
    broker.publish_all(Message::series("a/b", 1, 0..4, 0));
    let sent = [(); 4].map(|()| client.unacknowledged_message());
    client.reset();

    let mut client = broker.connect(login.receive_maximum(1));
    for message in sent {
        assert_eq!(client.unacknowledged_message(), Message { dup: true, ..message.clone() });
        client.expect_nothing();
        client.acknowledge(&message);
    }
}

#[test]
fn a_qos_2_message_is_not_released_and_then_sent_again() {
    let broker = Broker::start();
    let login = Login::new("client").persistent();
    let mut client = broker.subscriber(&login, "a/b", 2);
    broker.publish_all(Message::series("a/b", 2, 0..2, 0));
    let [first, second] = [(); 2].map(|()| client.unacknowledged_message());
    client.reset();

    // Some clients repeat their PUBREC unasked. After a PUBREL they would take the message for a new one.
    let mut client = broker.connect(login.receive_maximum(1));
    assert_eq!(client.unacknowledged_message().id, first.id);
    client.acknowledge(&second);
    client.acknowledge(&first);
    assert_eq!(client.receive(), Some(Reply::Pubrel { id: first.id, code: 0 }));
    client.send(packets::pubcomp(first.id));
    assert_eq!(client.message(), Message { dup: true, ..second });
    assert_eq!(client.receive(), Some(Reply::Pubrel { id: second.id, code: 0 }));
}

#[test]
fn a_message_that_was_never_sent_is_no_duplicate_after_any_number_of_restarts() {
    let mut broker = Broker::start();
    let login = Login::new("client").persistent();
    let mut client = broker.subscriber(&login, "a/b", 1);
    broker.publish(Message::new("a/b", "old").qos(1));
    client.expect("a/b", "old");
    client.disconnect();
    broker.restart(Signal::TERM);
    broker.publish(Message::new("a/b", "new").qos(1));
    broker.restart(Signal::TERM);
    assert!(!broker.connect(login).expect("a/b", "new").dup);
}

#[test]
fn a_session_expires_on_time_with_all_that_it_holds() {
    let broker = Broker::start();
    let login = Login::new("client").expiry(2);
    broker.subscriber(&login, "a/b", 1).disconnect();
    broker.publish(Message::new("a/b", "x").qos(1));
    broker.wait_for_metric("topic16_sessions", 0);
    broker.wait_for_metric("topic16_queued_messages", 0);
    assert_eq!(broker.subscriptions(), [0, 0]);
    assert!(!broker.connect(login).welcome.session_present);
}

#[test]
fn a_connected_session_does_not_expire() {
    let broker = Broker::start();
    let login = Login::new("client").expiry(2);
    broker.subscriber(&login, "a/b", 1).disconnect();
    let mut client = broker.connect(login);
    sleep(Duration::from_millis(3_500));
    broker.publish(Message::new("a/b", "x").qos(1));
    client.expect("a/b", "x");
}

#[test]
fn expiry_runs_on_while_the_broker_is_down() {
    let mut broker = Broker::start();
    let logins = [Login::new("brief").expiry(1), Login::new("lasting").expiry(600)];
    for login in &logins {
        broker.subscriber(login, "a/b", 1).disconnect();
    }
    broker.stop(Signal::TERM);
    sleep(Duration::from_millis(2_100));
    broker.start_again();
    assert_eq!(logins.map(|login| broker.connect(login).welcome.session_present), [false, true]);
}

#[test]
fn disconnect_may_change_the_expiry() {
    let broker = Broker::start();
    for (at_connect, at_disconnect) in [(600, 0), (1, 600)] {
        let login = Login::new("client").expiry(at_connect);
        let mut client = broker.connect(&login);
        let mut goodbye = Disconnect::new_normal();
        goodbye.properties.session_expiry_interval = Some(at_disconnect);
        client.send(goodbye.into());
        client.expect_closed();
        sleep(Duration::from_millis(if at_disconnect == 0 { 0 } else { 2_100 }));
        assert_eq!(broker.connect(login).welcome.session_present, at_disconnect > 0);
    }
}

#[test]
fn a_session_resumed_with_no_expiry_ends_with_that_connection() {
    let mut broker = Broker::start();
    let login = broker.absent_subscriber("client", "a/b", 1);
    broker.publish(Message::new("a/b", "x").qos(1));
    let mut client = broker.connect(Login::new("client").expiry(0));
    client.expect("a/b", "x");
    client.disconnect();
    broker.restart(Signal::TERM);
    assert!(!broker.connect(login).welcome.session_present);
}

#[test]
fn a_session_taken_over_with_an_expiry_becomes_durable() {
    let mut broker = Broker::start();
    let _first = broker.subscriber(Login::new("client").expiry(0), "a/b", 1);
    broker.publish(Message::new("a/b", "x").qos(1));
    let login = Login::new("client").persistent();
    // The old session may end with its connection or be handed on, but CONNACK must tell which.
    let was_handed_on = broker.connect(&login).welcome.session_present;
    broker.restart(Signal::KILL);
    broker.connect(login).expect_topics(if was_handed_on { &["a/b"] } else { &[] });
}
