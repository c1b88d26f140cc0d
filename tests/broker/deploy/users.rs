//! Passwords, anonymous clients, and keeping one user's session from another.

use std::net::TcpStream;

use rustix::process::{getrlimit, setrlimit};

use super::fixtures::*;
use crate::support::{
    Broker, Client, Login, Message, Reply, Resource, Setup, Version, mosquitto_pub, topic16,
    try_mosquitto_pub,
};

/// Of "sécret", from Argon2's reference program, with a salt and a digest as long as Mosquitto's.
const ARGON2: &str = "$argon2id$v=19$m=1024,t=1,p=1$MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWYwMTIzNDU2Nzg5YWJjZGVmMDEyMzQ1Njc4OWFiY2RlZg$rWh9+xd0Q3FiTzJrdWXKx0kc6TzVMQPhPNM5PxQO+pX1DwBexVnAd+Bb/L5Ad10c3fJJOrrKNAwPHJRcH+/p7g";

#[test]
fn every_hash_that_mosquitto_writes_is_understood() {
    let setup = Setup::new(USERS).file("passwd", format!("argon2id:{ARGON2}\n"));
    for hash in ["sha512", "sha512-pbkdf2"] {
        run(setup.command("mosquitto_passwd").args(["-H", hash, "-b", "passwd", hash, "sécret"])).unwrap();
    }
    let broker = setup.start();
    for name in ["argon2id", "sha512", "sha512-pbkdf2"] {
        let arguments = |password| ["-t", "a/b", "-n", "-u", name, "-P", password];
        mosquitto_pub(broker.address("mqtt"), &arguments("sécret"));
        assert_mentions(
            &try_mosquitto_pub(broker.address("mqtt"), &arguments("secret")).unwrap_err(),
            &["Refused"],
        );
    }
}

#[test]
fn refusals_are_logged_and_secrets_are_not() {
    let setup = Setup::new(USERS).env("TOPIC16_LOG", "trace");
    setup.add_users(&["ann"]);
    let broker = setup.start();
    broker.connect(user("ann")).disconnect();
    assert_eq!(answer_to(&broker, Login::new("typo").user("ann", "open sesame")), BAD_LOGIN);
    assert_eq!(answer_to(&broker, Login::new("stranger").user("eve", PASSWORD)), BAD_LOGIN);
    assert_eq!(answer_to(&broker, Login::new("old").user("ann", [0xFF, 0]).version(Version::V311)), 4);
    assert_eq!(answer_to(&broker, "nameless"), NOT_AUTHORIZED);
    for id in ["typo", "stranger", "old", "nameless"] {
        broker.wait_for_log(&[&format!("client \"{id}\" (127.0.0.1:"), "refused: "]);
    }
    assert_eq!(broker.metric("topic16_connections_refused_total"), 4);
    for secret in ["open s", "$7$"] {
        assert_eq!(broker.log_lines(&[secret]), [""; 0]);
    }
}

#[test]
fn a_bad_line_stops_start_up_without_being_quoted() {
    for (line, problem) in
        [("bob:hunter2", "hash"), ("hunter2", "user:hash"), ("bob:$7$101$hunter2$AAAA", "hash")]
    {
        let refusal = Setup::new(USERS).file("passwd", format!("ann:{ARGON2}\n\n{line}\n")).refusal();
        assert_mentions(&refusal, &["passwd:3", problem]);
        assert!(!refusal.contains("hunter2"), "{refusal}");
    }
    let twice = Setup::new(USERS).file("passwd", format!("ann:{ARGON2}\n").repeat(2));
    assert_mentions(&twice.refusal(), &["passwd:2", "line 1"]);
}

#[test]
fn a_listener_beyond_loopback_admits_nobody_until_told() {
    let open = "[[listener]]\nbind = '0.0.0.0:0'\n";
    let broker = Broker::with(open);
    broker.wait_for_log(&["password_file", "allow_anonymous = true"]);
    assert_eq!(answer_to(&broker, "lamp"), NOT_AUTHORIZED);
    assert_ne!(answer_to(&broker, user("unproven")), 0);
    broker.setup.configure(&format!("{open}[auth]\nallow_anonymous = true"));
    assert_mentions(&broker.setup.check().unwrap(), &["0.0.0.0:0 admits anonymous clients"]);
}

#[test]
fn a_name_that_nothing_proves_has_no_rights() {
    let broker = Setup::new("[auth]\nacl_file = 'acl'").file("acl", "user root\ntopic #").start();
    assert_eq!(broker.connect(user("root")).try_publish(Message::new("a/b", "1").qos(1)), NOT_AUTHORIZED);
}

#[test]
fn one_user_cannot_take_over_wipe_or_inherit_anothers_session() {
    let broker = guarded("pattern #");
    let as_user = |name| Login::new("lamp").user(name, PASSWORD);
    let mut ann = broker.subscriber(as_user("ann").persistent(), "a/b", 1);
    broker.connect(as_user("bob")).disconnect();
    ann.ping();
    ann.disconnect();

    broker.connect("sensor").publish(Message::new("a/b", "for ann").qos(1));
    for other in
        [as_user("bob").persistent(), as_user("bob"), Login::new("lamp").persistent(), Login::new("lamp")]
    {
        let mut other = broker.connect(other);
        assert!(!other.welcome.session_present);
        other.expect_nothing();
    }
    broker.connect(as_user("ann").persistent()).expect("a/b", "for ann");
}

#[test]
fn pings_are_answered_during_five_thousand_logins() {
    const LOGINS: usize = 5000;
    let mut files = getrlimit(Resource::Nofile);
    files.current = files.maximum;
    setrlimit(Resource::Nofile, files).unwrap();

    let setup = Setup::new(&format!("workers = 1\n{USERS}[limits]\nconnect_timeout = 600"));
    setup.add_users(&["ann"]);
    // So slow that the crowd is still waiting when the test ends.
    let slow = ["passwd", &setup.argument("passwd"), "slow", "--iterations", "20000"];
    run(topic16().args(slow).stdin(input(PASSWORD))).unwrap();
    let broker = setup.start();
    let mut ann = broker.connect(user("ann"));

    let address = broker.address("mqtt");
    let join = |number| {
        let mut client = Client::over(Client::dial(address), Version::V500);
        client.send(Login::new(&format!("crowd-{number}")).user("slow", PASSWORD).packet());
        client
    };
    let mut crowd: Vec<_> = (0..LOGINS).map(join).collect();
    (0..100).for_each(|_| ann.ping());
    assert!(matches!(crowd[0].receive(), Some(Reply::Connack(welcome)) if welcome.code == 0));
    let waiting = crowd.iter().filter(|client| is_unanswered(&client.stream)).count();
    assert!(waiting > LOGINS / 2, "the pings waited for all but {waiting} logins");
}

fn is_unanswered(socket: &TcpStream) -> bool {
    socket.set_nonblocking(true).unwrap();
    socket.peek(&mut [0]).is_err()
}
