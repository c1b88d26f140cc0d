//! TLS listeners, against OpenSSL in the stock clients.

use std::io::Write;

use super::fixtures::*;
use crate::support::{Broker, Client, MIB, MosquittoSub, Setup, Version, try_mosquitto_pub};

/// Runs `mosquitto_pub` in the broker's directory, trusting `ca.pem`.
pub fn publish(broker: &Broker, arguments: &str) -> Result<(), String> {
    let arguments = format!("--cafile ca.pem -V 5 -q 1 {arguments}");
    let locate = |word: &str| if word.contains('.') { broker.setup.argument(word) } else { word.into() };
    let arguments: Vec<_> = arguments.split(' ').map(locate).collect();
    try_mosquitto_pub(broker.address("mqtts"), &arguments.iter().map(String::as_str).collect::<Vec<_>>())
}

#[test]
fn keys_may_be_pkcs8_rsa_or_ec() {
    let setup = Setup::new(&listener(TLS)).certified();
    let broker = setup.start();
    for (key, label) in [
        (EC_KEY, "BEGIN EC PRIVATE KEY"),
        ("genrsa -traditional", "BEGIN RSA PRIVATE KEY"),
        ("genpkey -algorithm RSA", "BEGIN PRIVATE KEY"),
        ("genpkey -algorithm ED25519", "BEGIN PRIVATE KEY"),
    ] {
        broker.setup.issue("server", "ca", key);
        assert_mentions(&broker.setup.read("server.key"), &[label]);
        reload(&broker, "reloaded");
        publish(&broker, "-t a/b -n").unwrap();
    }
}

#[test]
fn a_large_message_crosses_tls_1_2_and_1_3() {
    let broker = Setup::new(&listener(TLS)).certified().file("large.txt", "x".repeat(3 * MIB)).start();
    let arguments = ["--cafile", &broker.setup.argument("ca.pem"), "-t", "+/b", "-F", "%t %l"];
    let subscriber = MosquittoSub::start(broker.address("mqtts"), 1, &arguments);
    publish(&broker, "-t a/b -f large.txt").unwrap();
    assert_eq!(subscriber.messages(), [format!("a/b {}", 3 * MIB)]);

    for (flag, name) in [("-tls1_2", "TLSv1.2"), ("-tls1_3", "TLSv1.3")] {
        let address = broker.address("mqtts").to_string();
        let arguments = ["s_client", "-CAfile", "ca.pem", "-verify_return_error", flag, "-connect", &address];
        assert_mentions(&run(broker.setup.command("openssl").args(arguments)).unwrap(), &[name]);
    }
}

#[test]
fn a_version_1_certificate_saved_on_windows_serves() {
    let setup = Setup::new(&listener(TLS)).certified();
    setup.openssl("req -new -key server.key -subj /CN=broker -out server.csr");
    setup.openssl("x509 -req -in server.csr -CA ca.pem -CAkey ca.key -out server.pem");
    for name in ["server.pem", "server.key"] {
        setup.write(name, untidy(&setup.read(name)));
    }
    // Such a certificate has no room for the address, so only its signature is checked.
    publish(&setup.start(), "--insecure -t a/b -n").unwrap();
}

#[test]
fn a_client_certificate_is_required_and_names_the_user() {
    let toml = format!("{}{}{USERS}acl_file = 'acl'", listener(MUTUAL_TLS), listener(""));
    let setup = Setup::new(&toml).certified().file("acl", "pattern %u/#\nuser root\ntopic #");
    setup.add_users(&["root"]);
    setup.issue("zoë", "ca", EC_KEY);
    setup.authority("other");
    setup.issue("root", "other", EC_KEY);
    let broker = setup.start();
    let mut root = broker.subscriber(user("root"), "#", 0);

    publish(&broker, "-t root/t -n").unwrap_err();
    publish(&broker, "--cert root.pem --key root.key -t root/t -n").unwrap_err();
    broker.wait_for_logs(&["refused", "certificate"], 2);
    let _denied = publish(&broker, "--cert zoë.pem --key zoë.key -u root -t root/t -n");
    publish(&broker, "--cert zoë.pem --key zoë.key -t zoë/t -m hello").unwrap();
    root.expect("zoë/t", "hello");
}

#[test]
fn a_client_without_tls_is_logged_as_that() {
    let broker = Setup::new(&listener(TLS)).certified().start();
    try_mosquitto_pub(broker.address("mqtts"), &["-t", "a/b", "-n"]).unwrap_err();
    broker.wait_for_logs(&["refused", "does not speak TLS"], 1);
}

#[test]
fn a_stalled_handshake_times_out() {
    let toml = listener(TLS) + &listener("protocol = 'websocket'") + "[limits]\nconnect_timeout = 1";
    let broker = Setup::new(&toml).certified().start();
    let stall = |(scheme, start): (&str, &[u8])| {
        let mut socket = broker.socket(scheme);
        socket.write_all(start).unwrap();
        Client::over(socket, Version::V311)
    };
    for mut client in [("mqtts", &b"\x16\x03\x01"[..]), ("ws", b"GET / HT")].map(stall) {
        client.expect_closed();
    }
    broker.wait_for_logs(&["refused", "connect_timeout"], 2);
}

#[test]
fn a_bad_pem_file_is_named() {
    let setup = Setup::new("").certified().file("empty.pem", "");
    setup.openssl("pkey -in server.key -aes128 -passout pass:secret -out locked.key");
    for (files, words) in [
        ("cert = 'absent.pem', key = 'server.key'", ["absent.pem", "No such file"]),
        ("cert = 'server.key', key = 'server.pem'", ["server.key", "certificates"]),
        ("cert = 'server.pem', key = 'ca.key'", ["ca.key", "not the key of"]),
        ("cert = 'server.pem', key = 'locked.key'", ["locked.key", "passphrase"]),
        ("cert = 'server.pem', key = 'server.key', client_ca = 'empty.pem'", ["empty.pem", "certificates"]),
    ] {
        setup.configure(&listener(&format!("tls = {{ {files} }}")));
        assert_mentions(&setup.refusal(), &words);
        assert_mentions(&setup.check().unwrap_err(), &words);
    }
}
