//! The shipped scrape file, alerts and dashboard, against a real Prometheus.

use std::fs;
use std::net::{SocketAddr, TcpListener};
use std::process::Command;

use serde_json::Value;

use super::fixtures::*;
use crate::support::{Broker, Message, Process, eventually};

fn promtool(arguments: &[&str]) -> Command {
    let mut command = Command::new("promtool");
    command.current_dir(shipped("")).args(arguments);
    command
}

fn read(path: &str) -> String {
    fs::read_to_string(shipped(path)).unwrap()
}

/// Runs Prometheus on the shipped file, pointed at `broker` and made quick.
fn scrape(broker: &Broker) -> (Process, SocketAddr) {
    let scrape = read("config/prometheus.yml").replace("127.0.0.1:9883", &broker.address("http").to_string());
    broker.setup.write("prometheus.yml", scrape.replace("15s", "1s"));
    broker.setup.write("alerts.yml", read("config/alerts.yml"));
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut command = broker.setup.command("prometheus");
    command.args(["--config.file=prometheus.yml", "--storage.tsdb.path=tsdb"]);
    command.arg(format!("--web.listen-address={address}"));
    let prometheus = Process::spawn(command);
    prometheus.wait_for_log(&["ready to receive"]);
    (prometheus, address)
}

#[test]
fn promtool_accepts_the_metrics_and_the_alerts_fire() {
    let metrics = Broker::start().get("/metrics").body;
    run(promtool(&["check", "metrics"]).stdin(input(&metrics))).unwrap();
    run(&mut promtool(&["check", "config", "config/prometheus.yml"])).unwrap();
    run(&mut promtool(&["test", "rules", "tests/broker/deploy/alerts_test.yml"])).unwrap();

    let alerts = read("config/alerts.yml");
    let words = alerts.split(|character: char| !character.is_alphanumeric() && character != '_');
    for name in words.filter(|word| word.starts_with("topic16_")) {
        assert_mentions(&metrics, &[&format!("# TYPE {name} ")]);
    }
}

#[test]
fn every_query_of_the_dashboard_finds_data() {
    let broker = Broker::start();
    let mut client = broker.subscriber("lamp", "a/b", 0);
    client.publish(Message::new("a/b", "1"));
    let (_prometheus, address) = scrape(&broker);
    let query = |expression: &str| -> Vec<Value> {
        let url = format!("http://{address}");
        serde_json::from_str(
            &run(&mut promtool(&["query", "instant", "-o", "json", &url, expression])).unwrap(),
        )
        .unwrap()
    };
    eventually("Prometheus has scraped twice", || !query("rate(topic16_connections_total[1m])").is_empty());
    assert_eq!(query("topic16_messages_received_total")[0]["value"][1], "1");

    let dashboard: Value = serde_json::from_str(&read("config/grafana.json")).unwrap();
    let variable = dashboard["templating"]["list"][1]["query"].as_str().unwrap();
    let (series, label) = variable["label_values(".len()..variable.len() - 1].split_once(", ").unwrap();
    let instance = query(series)[0]["metric"][label].as_str().unwrap().to_owned();

    let panels = dashboard["panels"].as_array().unwrap();
    let targets: Vec<_> = panels.iter().flat_map(|panel| panel["targets"].as_array().unwrap()).collect();
    assert!(!targets.is_empty());
    for expression in targets.iter().map(|target| target["expr"].as_str().unwrap()) {
        let filled = expression.replace("$instance", &instance).replace("$__rate_interval", "1m");
        assert!(!query(&filled).is_empty(), "{expression} finds nothing");
    }
}
