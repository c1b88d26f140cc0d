//! Certificates and password files made by the tools that operators use, and ways to run commands.

use std::fs;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{Broker, Client, Login, Setup, Signal, topic16};

pub const PASSWORD: &str = "open sésame";
pub const USERS: &str = "[auth]\npassword_file = 'passwd'\n";
pub const TLS: &str = "tls = { cert = 'server.pem', key = 'server.key' }";
pub const MUTUAL_TLS: &str = "tls = { cert = 'server.pem', key = 'server.key', client_ca = 'ca.pem' }";
pub const EC_KEY: &str = "ecparam -name prime256v1 -genkey";

pub const BAD_LOGIN: u8 = 0x86;
pub const NOT_AUTHORIZED: u8 = 0x87;

/// A file of the repository.
pub fn shipped(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// What `command` printed: its stdout if it succeeded, and otherwise its stderr too.
pub fn run(command: &mut Command) -> Result<String, String> {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    if output.status.success() { Ok(stdout) } else { Err(stdout + &stderr) }
}

pub fn input(text: impl AsRef<[u8]>) -> fs::File {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(text.as_ref()).unwrap();
    file.rewind().unwrap();
    file
}

#[track_caller]
pub fn assert_mentions(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "{word:?} is not in {text:?}");
    }
}

/// A listener on a free loopback port, with further `keys`.
pub fn listener(keys: &str) -> String {
    format!("[[listener]]\nbind = '127.0.0.1:0'\n{keys}\n")
}

/// A user of [`Files::add_users`], under a client id of the same name.
pub fn user(name: &str) -> Login {
    Login::new(name).user(name, PASSWORD)
}

/// The CONNACK's code.
pub fn answer_to(broker: &Broker, login: impl Into<Login>) -> u8 {
    Client::attempt(broker.socket("mqtt"), login).welcome.code
}

/// Users ann, bob and root, and anonymous clients too, under `acl`.
pub fn guarded(acl: &str) -> Broker {
    let setup = Setup::new(&format!("{USERS}acl_file = 'acl'\nallow_anonymous = true")).file("acl", acl);
    setup.add_users(&["ann", "bob", "root"]);
    setup.start()
}

/// Sends SIGHUP, and returns the next line that holds `outcome`.
#[track_caller]
pub fn reload(broker: &Broker, outcome: &str) -> String {
    let before = broker.log_lines(&[outcome]).len();
    broker.signal(Signal::HUP);
    broker.wait_for_logs(&[outcome], before + 1).remove(before)
}

/// The text as Windows and a careless hand would leave it.
pub fn untidy(text: &str) -> String {
    format!("\u{FEFF}{}", text.replace('\n', " \t\r\n\r\n"))
}

/// Work in a broker's directory.
pub trait Files {
    fn command(&self, program: &str) -> Command;
    fn read(&self, name: &str) -> String;
    fn argument(&self, name: &str) -> String;
    fn check(&self) -> Result<String, String>;
    fn add_users(&self, names: &[&str]);
    fn openssl(&self, arguments: &str);
    /// Makes the authority `NAME.pem`.
    fn authority(&self, name: &str);
    /// Makes `NAME.key` with the openssl command `key`, and `NAME.pem` for 127.0.0.1 and the common name NAME.
    fn issue(&self, name: &str, authority: &str, key: &str);
    /// Makes `ca.pem`, and the files that [`TLS`] names.
    fn certified(self) -> Self;
}

impl Files for Setup {
    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.path(""));
        command
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn argument(&self, name: &str) -> String {
        self.path(name).to_str().unwrap().into()
    }

    fn check(&self) -> Result<String, String> {
        run(topic16().args(["check", "--config"]).arg(self.path(Self::CONFIG)))
    }

    fn add_users(&self, names: &[&str]) {
        fs::File::options().append(true).create(true).open(self.path("passwd")).unwrap();
        for name in names {
            run(self.command("mosquitto_passwd").args(["-b", "passwd", name, PASSWORD])).unwrap();
        }
    }

    fn openssl(&self, arguments: &str) {
        run(self.command("openssl").args(arguments.split_whitespace())).unwrap();
    }

    fn authority(&self, name: &str) {
        self.openssl(&format!("{EC_KEY} -out {name}.key"));
        self.openssl(&format!("req -x509 -key {name}.key -subj /CN={name} -out {name}.pem"));
    }

    fn issue(&self, name: &str, authority: &str, key: &str) {
        self.openssl(&format!("{key} -out {name}.key"));
        self.openssl(&format!(
            "req -x509 -CA {authority}.pem -CAkey {authority}.key -key {name}.key -utf8 -subj /O=Home/CN={name} \
             -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE -out {name}.pem"
        ));
    }

    fn certified(self) -> Self {
        self.authority("ca");
        self.issue("server", "ca", EC_KEY);
        self
    }
}
