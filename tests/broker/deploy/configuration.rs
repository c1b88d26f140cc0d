//! The configuration file, its layers, and the one line that a mistake in it earns.

use std::fs;
use std::net::TcpListener;

use super::fixtures::*;
use crate::support::{Message, Setup};

#[test]
fn a_mistake_gets_one_line_that_names_it() {
    let cases: &[(&str, &[&str])] = &[
        ("wokers = 2", &["topic16.toml", "wokers", "did you mean workers?"]),
        ("[limits]\nqueue = 1", &["limits.queue", "unknown key", "max_queue_size"]),
        ("[[listener]]\nbnd = '127.0.0.1:0'", &["listener[1].bnd", "did you mean bind?"]),
        ("[[listener]]\nprotocol = 'mqtt'", &["listener[1].bind is missing"]),
        ("[[listener]]\nbind = 1883", &["listener[1].bind", "address and port", "1883"]),
        (&listener("protocol = 'websockets'"), &["protocol", "\"websocket\"", "\"websockets\""]),
        (&listener("tls = { cert = 'c' }"), &["listener[1].tls.key is missing"]),
        ("workers = 1.6", &["workers", "whole number", "1.6"]),
        ("workers = true", &["workers", "whole number", "true"]),
        ("workers = 0", &["workers", "from 1 to"]),
        ("[auth]\nallow_anonymous = 'no'", &["auth.allow_anonymous", "true or false"]),
        ("[auth]\nacl_file = 'absent'", &["absent", "No such file"]),
        ("[limits]\nmax_packet_size = '16 cats'", &["limits.max_packet_size", "16 cats"]),
        ("[limits]\nmax_in_flight = 16385", &["limits.max_in_flight", "16384"]),
        ("[groups]\nbarn = 1\nhouse = 1", &["groups.house", "barn"]),
        ("[groups]\nhouse = 0", &["groups.house", "group 0"]),
        ("[groups]\n'a/b' = 1", &["a/b", "one level"]),
        ("[topics]\nheat = 256", &["topics.heat", "255"]),
        ("[topics]\nheat = 1\nheat = 2", &["topic16.toml:4", "duplicate", "heat"]),
        ("listener 1883", &["topic16.toml:2", "listener 1883"]),
    ];
    for (toml, words) in cases {
        let setup = Setup::new(toml);
        assert_mentions(&setup.refusal(), words);
        assert_mentions(&setup.check().unwrap_err(), words);
    }
}

#[test]
fn a_port_in_use_is_named() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    for flag in ["--listen", "--http"] {
        assert_mentions(&Setup::new("").args(&[flag, &address]).refusal(), &[&address, "in use"]);
    }
}

#[test]
fn check_prints_the_pins_and_touches_nothing() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let setup = Setup::new(&format!(
        "[http]\nbind = '{}'\n[groups]\nHouse = 1\n[topics]\n'Küche/v1.0' = 0x3F",
        taken.local_addr().unwrap()
    ));
    let report = setup.check().unwrap();
    let pins: Vec<_> =
        report.lines().filter(|line| line.starts_with("group") || line.starts_with("topic")).collect();
    assert_eq!(pins, ["group 0x01 House", "topic 0x3F Küche/v1.0"]);
    assert_mentions(&report, &["address 0x013F House/Küche/v1.0"]);
    assert_eq!(fs::read_dir(setup.path("")).unwrap().count(), 1);
}

#[test]
fn a_variable_beats_the_file_and_a_flag_beats_both() {
    let setup = Setup::new("[limits]\nmax_topic_aliases = 1");
    let (by_variable, by_flag) = (setup.argument("by-variable"), setup.argument("by-flag"));
    let broker = (setup.args(&["--data-dir", &by_flag]))
        .env("TOPIC16_DATA_DIR", &by_variable)
        .env("TOPIC16_LIMITS__MAX_TOPIC_ALIASES", "007")
        .env("TOPIC16_PORT", "set by an orchestrator")
        .start();
    assert_eq!(broker.connect("lamp").welcome.properties.topic_alias_max, Some(7));
    broker.wait_for_log(&["ignoring TOPIC16_PORT"]);
    let made = ["data", "by-variable", "by-flag"].map(|name| broker.setup.path(name).exists());
    assert_eq!(made, [false, false, true]);
}

#[test]
fn untidy_files_read_as_clean_ones() {
    let setup = Setup::new(&format!("# Café\n{USERS}acl_file = 'acl'\n[groups]\n'küche' = 1"));
    setup.add_users(&["zoë"]);
    setup.write("acl", "user zoë\n# Café\n  topic\treadwrite  küche/#\ntopic deny küche/safe\n");
    let clean = setup.check().unwrap();
    for name in [Setup::CONFIG, "passwd", "acl"] {
        let latin_1_comment = b"# Caf\xE9";
        setup.write(name, [untidy(&setup.read(name)).as_bytes(), latin_1_comment].concat());
    }
    assert_eq!(setup.check().unwrap(), clean);

    let broker = setup.start();
    let mut client = broker.connect(user("zoë"));
    assert_eq!(client.try_publish(Message::new("küche/safe", "1").qos(1)), NOT_AUTHORIZED);
    client.publish(Message::new("küche/light", "1").qos(1));
}

#[test]
#[cfg(not(feature = "mesh"))]
fn a_mesh_needs_a_build_with_that_feature() {
    assert_mentions(&Setup::new("[mesh]\nlisten = '127.0.0.1:0'").refusal(), &["mesh", "--features mesh"]);
}

#[test]
fn the_example_is_valid_with_every_setting_uncommented() {
    let example = fs::read_to_string(shipped("config/topic16.toml")).unwrap();
    let setup = Setup::new("").file(Setup::CONFIG, &example).file("passwd", "").file("acl", "").certified();
    assert_mentions(&setup.check().unwrap(), &["mqtt://127.0.0.1:1883 admits anonymous clients"]);

    let settings = example.lines().filter(|line| !line.starts_with("# "));
    let settings: Vec<_> = settings.map(|line| line.trim_start_matches('#')).collect();
    let setup = setup.file(Setup::CONFIG, settings.join("\n"));
    setup.write("cert.pem", setup.read("server.pem"));
    setup.write("key.pem", setup.read("server.key"));
    assert_mentions(
        &setup.check().unwrap(),
        &["admits clients with a certificate", "0x013F house/temperature"],
    );
}
