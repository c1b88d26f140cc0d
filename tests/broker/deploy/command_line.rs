//! `topic16 passwd`, the completions and the manual pages.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use super::fixtures::*;
use crate::support::{Login, Setup, topic16};

fn passwd(setup: &Setup, file: &str, name: &str, password: &str) -> Result<String, String> {
    run(topic16().arg("passwd").arg(setup.path(file)).arg(name).stdin(input(password)))
}

fn mode(setup: &Setup, name: &str) -> u32 {
    fs::metadata(setup.path(name)).unwrap().permissions().mode() & 0o777
}

#[test]
fn passwd_adds_and_changes_users() {
    let setup = Setup::new(USERS);
    assert_mentions(&passwd(&setup, "passwd", "ann", "first\n").unwrap(), &["added"]);
    assert_eq!(mode(&setup, "passwd"), 0o600);
    setup.add_users(&["bob"]);
    assert_mentions(&passwd(&setup, "passwd", "ann", &format!("{PASSWORD}\r\n")).unwrap(), &["changed"]);

    let broker = setup.start();
    broker.connect(user("ann"));
    broker.connect(user("bob"));
    assert_eq!(answer_to(&broker, Login::new("ann").user("ann", "first")), BAD_LOGIN);
}

#[test]
fn passwd_keeps_comments_permissions_and_links() {
    let setup = Setup::new("").file("passwd", "# The kitchen");
    fs::set_permissions(setup.path("passwd"), Permissions::from_mode(0o640)).unwrap();
    symlink("passwd", setup.path("link")).unwrap();
    passwd(&setup, "link", "ann", PASSWORD).unwrap();
    assert!(setup.read("passwd").starts_with("# The kitchen\nann:$7$1000$"));
    assert_eq!(mode(&setup, "passwd"), 0o640);
}

#[test]
fn passwd_refuses_what_would_spoil_the_file() {
    let setup = Setup::new("");
    for name in ["", "a:b", "a\nb", "#a", " a"] {
        assert_mentions(&passwd(&setup, "passwd", name, PASSWORD).unwrap_err(), &["cannot be a user"]);
    }
    assert_mentions(&passwd(&setup, "passwd", "ann", "\n").unwrap_err(), &["empty"]);
    assert!(!setup.path("passwd").exists());

    let before = setup.read(Setup::CONFIG);
    assert_mentions(&passwd(&setup, Setup::CONFIG, "ann", PASSWORD).unwrap_err(), &["topic16.toml:1"]);
    assert_eq!(setup.read(Setup::CONFIG), before);
}

#[test]
fn completions_and_manual_pages_know_the_flags() {
    let script = run(topic16().args(["completions", "bash"])).unwrap();
    let complete = "COMP_WORDS=(topic16 --da); COMP_CWORD=1; _topic16 topic16 --da topic16; echo $COMPREPLY";
    assert_eq!(run(Command::new("bash").stdin(input(script + complete))).unwrap(), "--data-dir\n");

    let setup = Setup::new("");
    run(topic16().arg("man").arg(setup.path(""))).unwrap();
    assert_mentions(&setup.read("topic16.1"), &[".TH topic16 1", r"\-\-listen", "TOPIC16_LOG"]);
    assert_mentions(&setup.read("topic16-passwd.1"), &[r"\-\-iterations"]);
}
