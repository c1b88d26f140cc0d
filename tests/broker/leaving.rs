//! However a connection ends, nothing of it stays behind; and the broker's own end.

use crate::support::*;

/// Ends the connection of the client `leaver`, whose keep-alive is 2 s.
pub type Ending = fn(&Broker, Client);

/// Every way to end but the polite one.
pub const ACCIDENTS: [Ending; 5] = [
    |_, client| drop(client),
    |_, client| client.reset(),
    |_, mut client| client.expect_disconnect(0x8D),
    |_, mut client| {
        client.send_bytes(&[0x00, 0x00]);
        client.expect_disconnect(0x81);
    },
    |broker, mut client| {
        broker.connect("leaver").disconnect();
        client.expect_disconnect(0x8E);
    },
];

#[test]
fn every_ending_frees_the_session_its_subscriptions_and_its_leases() {
    let broker = Broker::start();
    let polite: Ending = |_, client| client.disconnect();
    for end in ACCIDENTS.into_iter().chain([polite]) {
        let mut client = broker.connect(Login::new("leaver").keep_alive(2));
        client.subscribe_with(&["a/b", "+/b", "a/#", "$share/crew/a/b"], packets::options(1), None);
        client.publish(Message::new("a/b", "never acknowledged").qos(1));
        end(&broker, client);
        wait_until_empty(&broker);
    }
    broker.wait_for_logs(&["client \"leaver\" (127.0.0.1:", "disconnected: "], ACCIDENTS.len());
}

#[test]
fn memory_is_flat_over_100_000_visits() {
    const VISITORS: usize = 4;
    let broker = &Broker::start();
    let address = broker.address("mqtt");
    let visit = |number: usize| {
        let filters = [format!("g{number}/t{number}"), format!("f{number}/+/x")];
        let login = Login::new(&format!("visitor-{number}")).keep_alive(600);
        let hello = [login.packet(), packets::subscribe(1, &filters, packets::options(0), None)];
        let mut client = Client::over(Client::dial(address), Version::V500);
        client.send_bytes(&hello.map(|packet| client.encode(packet)).concat());
        assert!(matches!(client.receive(), Some(Reply::Connack(_))));
        assert_eq!(client.receive(), Some(Reply::Suback { id: 1, codes: vec![0, 0] }));
        if number.is_multiple_of(2) {
            client.send(packets::disconnect());
        }
        // An orderly close would tie up a port for a minute.
        client.reset();
    };
    let rss_after = |numbers: std::ops::Range<usize>| {
        std::thread::scope(|scope| {
            for visitor in 0..VISITORS {
                let share = numbers.clone().skip(visitor).step_by(VISITORS);
                scope.spawn(move || share.for_each(visit));
            }
        });
        wait_until_empty(broker);
        broker.rss()
    };
    let (warm, end) = (rss_after(0..10_000), rss_after(10_000..100_000));
    // The smallest leak, one 32-byte allocation a visit, would come to 2.7 MiB.
    assert!(end < warm + 2 * MIB, "grew from {warm} to {end} bytes");
}

#[test]
fn a_signal_stops_the_broker_cleanly() {
    for signal in [Signal::TERM, Signal::INT] {
        let mut broker = Broker::start();
        let clients =
            VERSIONS.map(|version| broker.connect(Login::new(&version.to_string()).version(version)));
        let _never_speaks = broker.socket("mqtt");
        let _never_reads = broker.subscriber("stopped", "a/b", 0);
        broker.publish_all(Message::series("a/b", 0, 0..16, MIB));
        broker.stop(signal);
        for mut client in clients {
            client.expect_disconnect(0x8B);
        }
    }
}

fn wait_until_empty(broker: &Broker) {
    for gauge in ["connections", "sessions", "outbox_bytes", "queued_messages", "queued_bytes"] {
        broker.wait_for_metric(&format!("topic16_{gauge}"), 0);
    }
    assert_eq!(broker.subscriptions(), [0, 0]);
    assert_eq!(broker.json("/routes"), serde_json::json!([]));
    assert_eq!(broker.json("/clients"), serde_json::json!([]));
}
