//! The same scripts, played to nats-server and to the broker, must draw the same answers.

use std::net::SocketAddr;
use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use super::{
    both,
    raw::{OPTIONS, Raw},
};
use crate::deploy::fixtures::{Files, PASSWORD, USERS};
use crate::support::{Broker, Process, Setup};

/// `|` is a line break, and `@` is CONNECT with the usual options.
const SCRIPTS: &[&str] = &[
    // Connecting.
    "",
    "SUB a 1|PUB a 2|hi|UNSUB 1|PUB a 0||",
    "CONNECT {}|SUB a 1|PUB a 2|hi|",
    "connect{\"verbose\":true,\"name\":null,\"lang\":\"x\",\"protocol\":1}|",
    "CONNECT {\"verbose\":false,\"echo\":false}|SUB a 1|SUB a q 2|PUB a 1|x|",
    "@CONNECT {\"verbose\":true}|SUB a 1|",
    "CONNECT {\"protocol\":2}|",
    "CONNECT {\"no_responders\":true}|",
    "CONNECT {\"verbose\":1}|",
    "CONNECT {|",
    "CONNECT|",
    "CONNEKT {}|",
    // Publishing and subscribing.
    "@sUb\ta.b \t x |pUb  a.b\t3 |abc|Pub a.b r.s 0||unSUB x|PUB a.b 0||",
    "@SUB a 1\nPUB a 4\n|||",
    "@SUB a.* 1|PUB a 0||PUB a.b 0||PUB a.b.c 0||",
    "@SUB a.> 1|PUB a 0||PUB a.b 0||PUB a.b.c 0||",
    "@SUB *.*.> 1|PUB a.b 0||PUB a.b.c 0||",
    "@SUB > 1|PUB a 0||PUB a/b.c+.#.100%.a*.é.a%2Eb.%2F 0||PUB a..b 0||PUB .a 0||PUB a. 0||",
    "@SUB *.t 1|PUB *.t 1|x|",
    "@SUB $share.q.a 1|PUB a 0||PUB $share.q.a 0||UNSUB 1|PUB $share.q.a 0||",
    "@SUB a 1|SUB b 1|PUB b 0||PUB a 1|x|PUB a 1|y|PUB a 2|zz|PUB a 2|zz|",
    "@SUB a.> q 1|PUB a 0||PUB a.b 0||",
    "@SUB a..b 1|SUB a.>.b 2|SUB . 3|SUB a. 4|",
    "CONNECT {}|SUB a..b 1|PUB a..b 0||PUB b.* 0||UNSUB 9|",
    "@PONG|+OK|INFO {}|",
    // Counts.
    "@SUB a 1|UNSUB 1 2|PUB a 1|1|PUB a 1|2|PUB a 1|3|SUB b 1|PUB b 0||",
    "@SUB a 1|PUB a 1|1|UNSUB 1 2|PUB a 1|2|PUB a 1|3|",
    "@SUB a 1|PUB a 1|1|PUB a 1|2|UNSUB 1 2|PUB a 1|3|",
    "@SUB a q 1|UNSUB 1 1|UNSUB 1 2|PUB a 1|1|PUB a 1|2|PUB a 1|3|",
    "@SUB a 1|UNSUB 1 x|PUB a 0||SUB a 2|UNSUB 2 0|PUB a 0||",
    // Headers and requests.
    "@SUB a 1|HPUB a 24 26|NATS/1.0|A: b|A: c||hi|HPUB a r 12 12|NATS/1.0|||",
    "@SUB a 1|HPUB a 26 26|NATS/1.0 404 None|a:b |||HPUB a 3 4|junk|HPUB a 0 1|x|",
    "@SUB r.* 1|PUB nobody r.1 0||PUB nobody other 0||PUB a..b r.2 0||",
    "@SUB r 1|SUB a q 2|UNSUB 2 1|PUB a r 0||PUB a r 0||",
    "CONNECT {\"headers\":true,\"no_responders\":true}|SUB r 1|PUB a r 0||SUB a 2|PUB a r 0||",
    "CONNECT {\"headers\":true}|SUB r 1|PUB a r 0||",
    "CONNECT {}|HPUB a 12 12|NATS/1.0|||",
    // Bad lines.
    "@FOO|",
    "@|",
    "@ PUB a 0||",
    "@PUB|",
    "@PUB a|",
    "@PUB a b c 1|x|",
    "@PUB a -1|",
    "@PUB a 1x|",
    "@PUB a 9999999999|",
    "@PUB a 1001|",
    "@PUB a 1|xy|",
    "@HPUB a 1|x|",
    "@HPUB a 2 1|x|",
    "@SUB a|",
    "@SUB a b c d|",
    "@UNSUB 1 2 3|",
    "@MSG a 1 0||",
    "@-ERR 'no'|",
];

/// A nats-server on a free loopback port.
struct Reference {
    address: SocketAddr,
    _process: Process,
}

impl Reference {
    fn start(broker: &Broker, configuration: &str) -> Self {
        broker.setup.write("nats.conf", format!("listen: \"127.0.0.1:-1\"\n{configuration}"));
        let mut command = Command::new("nats-server");
        command.env("PATH", std::env::var("PATH").unwrap() + ":/usr/sbin");
        command.arg("-c").arg(broker.setup.path("nats.conf"));
        let process = Process::spawn(command);
        let line = process.wait_for_log(&["Listening for client connections on "]);
        process.wait_for_log(&["Server is ready"]);
        Self { address: line.rsplit(' ').next().unwrap().parse().unwrap(), _process: process }
    }
}

fn expand(script: &str) -> String {
    script.replace('@', &format!("CONNECT {{{OPTIONS}}}|")).replace('|', "\r\n")
}

/// Each script gets a nats-server with no subscription left over from the one before.
fn compare(broker: &Broker, configuration: &str, scripts: &[&str]) {
    let mut differences = Vec::new();
    for script in scripts {
        let reference = Reference::start(broker, configuration);
        let [ours, theirs] = [broker.address("nats"), reference.address]
            .map(|address| Raw::dial(address).exchange(&expand(script)));
        if ours != theirs {
            differences.push(format!("{script:?}: {ours:?}, but nats-server says {theirs:?}"));
        }
        broker.wait_for_metric("topic16_sessions", 0);
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    assert_eq!(broker.subscriptions(), [0, 0]);
}

#[test]
fn the_answers_are_those_of_nats_server() {
    let broker = Broker::with(&both("[limits]\nmax_packet_size = 1000\nmax_subscriptions = 3"));
    let [longest, too_long] = [4094, 4095].map(|len| format!("@SUB {} 1|", "a".repeat(len)));
    let scripts = [SCRIPTS, &[&longest, &too_long, "@SUB a 1|SUB a 2|SUB a 3|SUB b 4|PUB b 0||"]].concat();
    compare(&broker, "max_payload: 1000\nmax_subscriptions: 3", &scripts);
}

#[test]
fn the_refusals_are_those_of_nats_server() {
    let acl = "user ann\ntopic readwrite #\ntopic deny secret";
    let setup = Setup::new(&both(&format!("{USERS}acl_file = 'acl'"))).file("acl", acl);
    setup.add_users(&["ann"]);
    let permissions = "{publish: {deny: secret}, subscribe: {deny: secret}}";
    let users = format!(
        "authorization {{users: [{{user: ann, password: \"{PASSWORD}\", permissions: {permissions}}}]}}"
    );
    let admitted = format!(
        "CONNECT {{\"user\":\"ann\",\"pass\":\"{PASSWORD}\"}}|SUB secret 1|SUB secret q 2|PUB secret 0||SUB a 3|PUB a 0||"
    );
    compare(
        &setup.start(),
        &users,
        &["", "@", "SUB a 1|", "CONNECT {\"user\":\"ann\",\"pass\":\"no\"}|", &admitted],
    );
}

#[test]
fn input_that_comes_a_byte_at_a_time_draws_the_same_answers() {
    let broker = Broker::with(&both("[limits]\nmax_packet_size = 1000"));
    for script in SCRIPTS.iter().map(|script| expand(script)) {
        let whole = Raw::dial(broker.address("nats")).exchange(&script);
        broker.wait_for_metric("topic16_sessions", 0);
        let mut client = Raw::dial(broker.address("nats"));
        for byte in script.bytes() {
            client.send([byte]);
            sleep(Duration::from_micros(200));
        }
        assert_eq!(client.exchange(""), whole, "{script:?}");
        drop(client);
        broker.wait_for_metric("topic16_sessions", 0);
    }
}
