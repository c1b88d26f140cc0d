//! One password file and one ACL for both protocols.

use super::{both, raw::Raw};
use crate::deploy::fixtures::{Files, PASSWORD, USERS, reload};
use crate::support::*;

fn guarded(acl: &str) -> Broker {
    let setup =
        Setup::new(&both(&format!("{USERS}acl_file = 'acl'\nallow_anonymous = true"))).file("acl", acl);
    setup.add_users(&["ann"]);
    setup.start()
}

fn login() -> String {
    format!("CONNECT {{\"verbose\":false,\"user\":\"ann\",\"pass\":\"{PASSWORD}\"}}\r\n")
}

#[test]
fn a_wildcard_yields_only_what_the_acl_grants_and_a_removed_user_is_closed() {
    let broker = guarded("topic write #\nuser ann\ntopic read house/#");
    let mut ann = Raw::dial(broker.address("nats"));
    assert_eq!(ann.info["auth_required"], true);
    ann.expect(&format!("{}SUB > 1\r\nSUB shed.* q 2\r\n", login()), &[]);
    Raw::after(&broker, "PUB shed.t 0\r\n\r\nPUB house.t 0\r\n\r\n");
    ann.expect("", &["MSG house.t 1 0\r\n"]);

    broker.setup.write("passwd", "");
    reload(&broker, "reloaded");
    assert_eq!(ann.until_pong(), ["-ERR 'Authorization Violation'", "closed"]);
}

#[test]
fn an_anonymous_client_cannot_become_a_user_later() {
    let broker = guarded("");
    Raw::after(&broker, "").expect(&login(), &["-ERR 'Authorization Violation'", "closed"]);
}
