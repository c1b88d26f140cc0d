//! `topic16 status` and `/clients`: who is there, how far behind, and what was dropped.

use std::net::TcpListener;

use serde_json::json;

use super::fixtures::*;
use crate::support::{Broker, Login, Message, Setup, topic16};

/// The report, with each run of spaces made one.
fn status(broker: &Broker) -> String {
    let report = run(topic16().args(["status", "--http", &broker.address("http").to_string()])).unwrap();
    report.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

#[test]
fn status_shows_clients_addresses_backlogs_and_drops() {
    let setup = Setup::new(&format!("{USERS}[groups]\nhouse = 1\n[topics]\ntemperature = 0x3F"));
    setup.add_users(&["ann", "bob"]);
    let broker = setup.start();
    broker.subscriber(user("bob").persistent(), "house/#", 1).disconnect();
    let picky = user("ann").with(|properties| properties.max_packet_size = Some(100));
    let mut ann = broker.subscriber(picky, "house/temperature", 0);
    ann.publish_all((0..3).map(|number| Message::numbered("house/temperature", number, 200).qos(1)));
    broker.wait_for_metric("topic16_messages_dropped_total{reason=\"too_large\"}", 3);

    let from = ann.stream.local_addr().unwrap();
    let clients = broker.json("/clients");
    let listed = clients.as_array().unwrap().iter().find(|client| client["id"] == "ann").unwrap();
    assert_eq!((&listed["user"], &listed["address"]), (&json!("ann"), &json!(from)));
    assert_eq!(
        listed["subscriptions"],
        json!([{"filter": "house/temperature", "qos": 0, "address": "0x013F"}])
    );
    assert_eq!(listed["dropped"]["too_large"], 3);

    assert_mentions(
        &status(&broker),
        &[
            "connections 1 now, 0 refused\n",
            "received 3\n",
            "dropped 3 too_large\n",
            &format!("\nann ann {from} "),
            " 0 3 too_large\nbob bob offline - 0 B 3 (",
            "\nann house/temperature 0 0x013F\nbob house/# 1 -\n",
            "\nhouse/# - filter 1\nhouse/temperature 0x013F topic16 1\n",
        ],
    );
}

#[test]
fn a_clients_text_cannot_forge_a_log_line_or_drive_the_terminal() {
    const TEXT: &str = "a\nFORGED\r\u{1B}[2J\u{9B}\u{202E}\"";
    let is_inert = |line: &str| {
        !line.starts_with("FORGED") && !line.contains(|c: char| c.is_control() || c == '\u{202E}')
    };
    let broker = guarded("topic read #");
    let mut client = broker.subscriber(TEXT, TEXT, 0);
    client.try_publish(Message::new(TEXT, "denied").qos(1));
    assert_ne!(answer_to(&broker, Login::new(TEXT).user(TEXT, "wrong")), 0);
    assert_eq!(broker.json("/clients")[0]["id"], TEXT);

    let report = status(&broker);
    assert!(report.contains(r"a\nFORGED") && report.split('\n').all(is_inert), "{report:?}");
    client.reset();
    broker.wait_for_log(&["FORGED", "disconnected"]);
    assert!(broker.log().iter().all(|line| is_inert(line)), "{:?}", broker.log());
}

#[test]
fn status_says_when_no_broker_answers() {
    let stranger = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = stranger.local_addr().unwrap().to_string();
    let setup = Setup::new(&format!("[http]\nbind = '{address}'"));
    std::thread::spawn(move || drop(stranger.accept()));
    let error = run(topic16().args(["status", "--config", &setup.argument(Setup::CONFIG)])).unwrap_err();
    assert_mentions(&error, &["no broker answers", &address]);
    assert_eq!(error.lines().count(), 1);
}
