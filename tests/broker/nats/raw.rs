//! A NATS client that is only a socket, so that a test reads as a transcript.

use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};

use serde_json::Value;

use crate::support::{Broker, Client};

pub const OPTIONS: &str = r#""verbose":false,"pedantic":false,"headers":true,"no_responders":true"#;

pub struct Raw {
    pub info: Value,
    reader: BufReader<TcpStream>,
}

impl Raw {
    /// Has read INFO and sent nothing.
    pub fn dial(address: SocketAddr) -> Self {
        let mut raw = Self { info: Value::Null, reader: BufReader::new(Client::dial(address)) };
        raw.info = serde_json::from_str(raw.next().unwrap().strip_prefix("INFO ").unwrap()).unwrap();
        raw
    }

    /// A connected client whose `operations` have drawn no answer.
    #[track_caller]
    pub fn after(broker: &Broker, operations: &str) -> Self {
        let mut raw = Self::dial(broker.address("nats"));
        raw.expect(&format!("CONNECT {{{OPTIONS}}}\r\n{operations}"), &[]);
        raw
    }

    /// Another handle on its socket, to write from another thread.
    pub fn socket(&self) -> TcpStream {
        self.reader.get_ref().try_clone().unwrap()
    }

    /// The server may have closed the connection, which the next read shows.
    pub fn send(&mut self, bytes: impl AsRef<[u8]>) {
        let _ = self.reader.get_mut().write_all(bytes.as_ref());
    }

    /// The next operation, with its payload and without the last line break; `None` once it is closed.
    pub fn next(&mut self) -> Option<String> {
        let mut bytes = Vec::new();
        match self.reader.read_until(b'\n', &mut bytes) {
            Err(error) if error.kind() == ErrorKind::ConnectionReset => return None,
            read => read.map(|len| (len > 0).then_some(())).unwrap()?,
        }
        if bytes.starts_with(b"MSG ") || bytes.starts_with(b"HMSG ") {
            let len: u64 = String::from_utf8_lossy(&bytes).trim_end().rsplit(' ').next()?.parse().unwrap();
            self.reader.by_ref().take(len + 2).read_to_end(&mut bytes).unwrap();
        }
        Some(String::from_utf8_lossy(bytes.strip_suffix(b"\r\n").expect("a line break")).into())
    }

    /// Sends `operations` and PING, and returns all that comes before PONG; "closed" if that never does.
    pub fn exchange(&mut self, operations: &str) -> Vec<String> {
        self.send(format!("{operations}PING\r\n"));
        self.until_pong()
    }

    pub fn until_pong(&mut self) -> Vec<String> {
        let mut heard = Vec::new();
        loop {
            match self.next() {
                Some(operation) if operation == "PONG" => return heard,
                Some(operation) if operation == "PING" => {}
                Some(operation) => heard.push(operation),
                None => return [heard, vec!["closed".into()]].concat(),
            }
        }
    }

    #[track_caller]
    pub fn expect(&mut self, operations: &str, answers: &[&str]) {
        assert_eq!(self.exchange(operations), answers);
    }

    /// How many operations have come since it last looked.
    pub fn count(&mut self) -> usize {
        self.exchange("").len()
    }
}
