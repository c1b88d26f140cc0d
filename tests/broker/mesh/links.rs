//! Settings, TLS, and what operators see.

use serde_json::json;

use super::*;
use crate::deploy::fixtures::{EC_KEY, Files, assert_mentions, run, shipped, untidy};
use crate::support::topic16;

const TLS: &str = "tls = { cert = 'node.pem', key = 'node.key', ca = 'ca.pem' }";

#[test]
fn links_beyond_loopback_need_tls_and_bad_settings_are_named() {
    // `check` binds nothing and connects to nothing.
    for (keys, words) in [
        ("listen = '0.0.0.0:7447'", ["mesh.listen", "mutual TLS"]),
        ("connect = ['127.0.0.1:1', '192.0.2.1:7447']", ["mesh.connect[2]", "mutual TLS"]),
        ("connect = ['node.example:7447']", ["mesh.connect[1]", "mutual TLS"]),
        ("connect = ['tcp/127.0.0.1:7447']", ["mesh.connect[1]", "a host and port"]),
        ("connect = '127.0.0.1:7447'", ["mesh.connect", "a list"]),
        ("forget_after = 5", ["mesh", "set listen, connect or both"]),
        ("listen = '127.0.0.1:0'\ntls = { cert = 'a', key = 'b' }", ["mesh.tls.ca", "missing"]),
        (&format!("listen = '127.0.0.1:0'\n{TLS}"), ["node.pem", "No such file"]),
    ] {
        assert_mentions(&Setup::new(&format!("[mesh]\n{keys}")).check().unwrap_err(), &words);
    }
}

#[test]
fn the_examples_are_valid_and_meet_on_one_port() {
    for (example, link) in [("examples/mesh-a.toml", "listens on"), ("examples/mesh-b.toml", "connects to")] {
        let checked = run(topic16().args(["check", "--config"]).arg(shipped(example))).unwrap();
        assert_mentions(&checked, &[&format!("mesh {link} tcp://127.0.0.1:7447")]);
    }
}

#[test]
fn a_variable_lists_the_nodes_to_connect_to() {
    let [a, b] = [(); 2].map(|()| node(&[], ""));
    let list = format!("{}, {}", a.address("mesh"), b.address("mesh"));
    let c = Setup::new("").env("TOPIC16_MESH__CONNECT", &list).start();
    await_mesh(&[&a, &b, &c]);
}

#[test]
fn a_port_that_is_taken_is_one_clear_line() {
    let first = node(&[], "");
    let address = first.address("mesh");
    let refusal = Setup::new(&format!("[mesh]\nlisten = '{address}'")).refusal();
    assert_mentions(&refusal, &[&format!("cannot listen for mesh on {address}"), "in use"]);
}

#[test]
fn over_tls_only_a_node_with_a_certificate_of_the_authority_joins() {
    let papers = Setup::new("");
    for authority in ["ca", "other"] {
        papers.authority(authority);
        papers.issue(&format!("of-{authority}"), authority, EC_KEY);
    }
    let certified = |others: &[_], name: &str| {
        let files = [
            ("node.pem", format!("{name}.pem")),
            ("node.key", format!("{name}.key")),
            ("ca.pem", "ca.pem".into()),
        ];
        files
            .iter()
            .fold(setup(others, TLS), |setup, (to, from)| setup.file(to, untidy(&papers.read(from))))
            .start()
    };
    let a = certified(&[], "of-ca");
    let strangers = [certified(&[a.address("mesh")], "of-other"), node(&[&a], "")];
    let b = certified(&[a.address("mesh")], "of-ca");
    let mut reader = b.subscriber("reader", "house/#", 1);
    await_mesh(&[&a, &b]);
    a.publish(Message::new("house/t", "sealed").qos(1));
    reader.expect("house/t", "sealed");

    strangers.iter().for_each(|stranger| drop(stranger.wait_for_log(&["no node answers"])));
    assert_eq!(a.json("/nodes").as_array().unwrap().len(), 2);
}

/// Zenoh would trust every one that it is built with.
#[test]
fn the_program_holds_no_public_authority() {
    let program = std::fs::read(topic16().get_program()).unwrap();
    assert_eq!(memchr::memmem::find(&program, b"ISRG Root X1"), None);
}

#[test]
fn nodes_and_status_show_what_each_node_holds() {
    let (a, b, _cable) = pair("[endpoints]\nB = ['b1']");
    let mut client = a.subscriber("lamp", "house/+/t", 0);
    for filter in ["$share/pool/jobs/#", "$stage/b1@B/#", "#"] {
        client.subscribe(filter, 0);
    }
    eventually("the binding is known", || view(&b, &id(&a))["bindings"] == json!(["b1@B"]));
    await_mesh(&[&a, &b]);
    let seen = view(&b, &id(&a));
    assert_eq!(seen["groups"], json!(["+", "house"]));
    assert_eq!(seen["shared_groups"], json!(["$share/pool/jobs/#"]));
    assert_eq!(seen["clients"], json!(["lamp"]));
    assert_eq!(seen["endpoints"], json!({ "B": ["b1"] }));

    let status = run(topic16().args(["status", "--http", &b.address("http").to_string()])).unwrap();
    let row = status.lines().find(|line| line.starts_with(&id(&a))).unwrap();
    assert_mentions(row, &["up", "house", "$share/pool/jobs/#", "b1@B"]);

    client.disconnect();
    eventually("nothing is held", || view(&b, &id(&a))["groups"] == json!([]));
    assert_eq!(Broker::start().json("/nodes"), json!([]));
}
