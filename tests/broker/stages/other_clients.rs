//! The example, and publishers that speak NATS.

use std::io::{BufRead, BufReader, Write};
use std::process::Command;

use super::*;
use crate::support::{Process, mosquitto_pub};

#[test]
fn the_example_checks_and_converts_temperatures() {
    let broker = Broker::with(include_str!("../../../examples/stages.toml"));
    let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/stages.py"));
    command.arg(broker.address("mqtt").port().to_string());
    let example = Process::spawn(command);
    example.wait_for_log(&["holding"]);
    let mut reader = broker.subscriber("reader", "house/#", 0);
    for (topic, payload) in
        [("house/temperature", "warm"), ("house/temperature", "68"), ("house/door", "open")]
    {
        mosquitto_pub(broker.address("mqtt"), &["-q", "1", "-t", topic, "-m", payload]);
    }
    reader.expect("house/temperature", "20.0");
    reader.expect("house/door", "open");
    reader.expect_nothing();
}

#[test]
fn nats_takes_the_same_road_and_cannot_bind() {
    let listeners =
        "[[listener]]\nbind = '127.0.0.1:0'\n[[listener]]\nbind = '127.0.0.1:0'\nprotocol = 'nats'";
    let broker = Broker::with(&format!("{ONE_STAGE}\n{listeners}"));
    let mut nats = broker.socket("nats");
    let mut lines = BufReader::new(nats.try_clone().unwrap()).lines().map(Result::unwrap).skip(1);
    nats.write_all(
        b"CONNECT {\"verbose\":false}\r\nSUB $stage.b1@B.t 1\r\nSUB $endpoint.B 2\r\nSUB B.t 3\r\nPING\r\n",
    )
    .unwrap();
    for start in ["-ERR", "-ERR", "PONG"] {
        let line = lines.next().unwrap();
        assert!(line.starts_with(start), "{line}");
    }
    let mut stage = holder(&broker, "b1@B");
    nats.write_all(b"PUB B.t 1\r\nx\r\n").unwrap();
    assert_eq!(user_properties(&pass(&mut stage, "+")), [("from", ""), ("to", "B")]);
    assert_eq!(lines.take(2).collect::<Vec<_>>(), ["MSG B.t 3 2", "x+"]);
}
