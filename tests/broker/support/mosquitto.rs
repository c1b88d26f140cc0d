//! The stock command-line clients.

use std::net::SocketAddr;
use std::process::Command;

use super::Process;

/// Runs `mosquitto_pub`, which must succeed.
#[track_caller]
pub fn mosquitto_pub(address: SocketAddr, arguments: &[&str]) {
    try_mosquitto_pub(address, arguments).unwrap();
}

/// Runs `mosquitto_pub`. The error is all that it printed.
pub fn try_mosquitto_pub(address: SocketAddr, arguments: &[&str]) -> Result<(), String> {
    let mut process = spawn("mosquitto_pub", address, arguments);
    if process.wait().success() { Ok(()) } else { Err(process.log().join("\n")) }
}

/// A `mosquitto_sub` that ends by itself after a given number of messages.
pub struct MosquittoSub(Process);

impl MosquittoSub {
    /// Returns once the broker has answered the subscription.
    #[track_caller]
    pub fn start(address: SocketAddr, count: usize, arguments: &[&str]) -> Self {
        let count = count.to_string();
        let process = spawn("mosquitto_sub", address, &[&["-d", "-C", &count], arguments].concat());
        process.wait_for_log(&["Subscribed (mid"]);
        Self(process)
    }

    /// Waits for all the messages, and returns them as printed.
    #[track_caller]
    pub fn messages(mut self) -> Vec<String> {
        assert!(self.0.wait().success());
        let is_debug = |line: &String| line.starts_with("Client ") || line.starts_with("Subscribed (mid");
        self.0.log().into_iter().filter(|line| !is_debug(line)).collect()
    }
}

fn spawn(program: &str, address: SocketAddr, arguments: &[&str]) -> Process {
    // Into a pipe, the line that reports the subscription would otherwise wait in a buffer.
    let mut command = Command::new("stdbuf");
    command.args(["-oL", program, "-h", &address.ip().to_string(), "-p", &address.port().to_string()]);
    command.args(arguments);
    Process::spawn(command)
}
