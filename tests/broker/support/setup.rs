//! A temporary directory with a configuration in it, from which the binary is run.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use super::{Broker, Process};

/// The binary under test, deaf to the `TOPIC16_*` variables of whoever runs the tests.
/// `BROKER` names another one, such as an optimised build.
pub fn topic16() -> Command {
    let mut command =
        Command::new(std::env::var_os("BROKER").unwrap_or(env!("CARGO_BIN_EXE_topic16").into()));
    for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("TOPIC16_")) {
        command.env_remove(name);
    }
    command
}

pub struct Setup {
    directory: TempDir,
    arguments: Vec<String>,
    variables: Vec<(String, String)>,
}

impl Setup {
    pub const CONFIG: &str = "topic16.toml";
    pub const STORE: &str = "data/store.redb";

    pub fn new(toml: &str) -> Self {
        let setup = Self { directory: TempDir::new().unwrap(), arguments: Vec::new(), variables: Vec::new() };
        setup.configure(toml);
        setup
    }

    /// Writes the configuration. Unless `toml` has its own, it gains a data directory, and an MQTT
    /// and an HTTP listener on free loopback ports.
    pub fn configure(&self, toml: &str) {
        let unless = |key, default| if toml.contains(key) { "" } else { default };
        let data_dir = unless("data_dir", "data_dir = 'data'\n");
        let listener = unless("[[listener]]", "[[listener]]\nbind = '127.0.0.1:0'\n");
        let http = unless("[http]", "[http]\nbind = '127.0.0.1:0'\n");
        self.write(Self::CONFIG, format!("{data_dir}{toml}\n{listener}{http}"));
    }

    pub fn file(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        self.write(name, contents);
        self
    }

    pub fn args(mut self, arguments: &[&str]) -> Self {
        self.arguments.extend(arguments.iter().map(ToString::to_string));
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    #[track_caller]
    pub fn start(self) -> Broker {
        Broker::from_setup(self)
    }

    /// Expects the broker not to start, and returns the one line in which it says why.
    #[track_caller]
    pub fn refusal(&self) -> String {
        let mut process = self.spawn();
        assert_eq!(process.wait().code(), Some(1));
        let mut lines = process.log();
        assert_eq!(lines.len(), 1, "a refusal is one line");
        lines.remove(0)
    }

    pub(super) fn spawn(&self) -> Process {
        let mut command = topic16();
        command.arg("--config").arg(self.path(Self::CONFIG)).args(&self.arguments);
        command.envs(self.variables.iter().cloned());
        Process::spawn(command)
    }
}
