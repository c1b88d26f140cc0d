//! A running broker: where it listens, what it reports, and how it is stopped and started again.

use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::ops::Deref;
use std::process::ExitStatus;

use serde_json::Value;

use super::{Client, Login, Message, Process, Response, Setup, Signal, eventually, http_get};

/// Also a [`Process`], for its log, signals and costs. A panic in the broker fails the test.
pub struct Broker {
    process: Process,
    pub setup: Setup,
}

impl Broker {
    #[track_caller]
    pub fn start() -> Self {
        Self::with("")
    }

    #[track_caller]
    pub fn with(toml: &str) -> Self {
        Setup::new(toml).start()
    }

    #[track_caller]
    pub(super) fn from_setup(setup: Setup) -> Self {
        Self { process: serve(&setup), setup }
    }

    /// The loopback address of each listener for `scheme`, in the order of the configuration.
    pub fn addresses(&self, scheme: &str) -> Vec<SocketAddr> {
        let lines = self.log_lines(&[&format!("listening for {scheme} on ")]);
        let port = |line: &String| line.rsplit(':').next().unwrap().parse::<u16>().unwrap();
        lines.iter().map(|line| (Ipv4Addr::LOCALHOST, port(line)).into()).collect()
    }

    #[track_caller]
    pub fn address(&self, scheme: &str) -> SocketAddr {
        *self.addresses(scheme).first().unwrap_or_else(|| panic!("no listener for {scheme}"))
    }

    /// A connection to the first listener for `scheme`, on which no read or write blocks for ever.
    #[track_caller]
    pub fn socket(&self, scheme: &str) -> TcpStream {
        Client::dial(self.address(scheme))
    }

    /// An accepted MQTT client. A bare client id means MQTT 5 with a clean session.
    #[track_caller]
    pub fn connect(&self, login: impl Into<Login>) -> Client {
        Client::connect(self.socket("mqtt"), login)
    }

    /// An accepted client whose subscription to `filter` has been granted at `qos`.
    #[track_caller]
    pub fn subscriber(&self, login: impl Into<Login>, filter: &str, qos: u8) -> Client {
        let mut client = self.connect(login);
        client.subscribe(filter, qos);
        client
    }

    /// Leaves behind a persistent session that subscribes to `filter`, and returns its login.
    #[track_caller]
    pub fn absent_subscriber(&self, id: &str, filter: &str, qos: u8) -> Login {
        let login = Login::new(id).persistent();
        self.subscriber(&login, filter, qos).disconnect();
        login
    }

    /// Publishes from a client that exists for nothing else.
    #[track_caller]
    pub fn publish(&self, message: Message) {
        self.publish_all([message]);
    }

    #[track_caller]
    pub fn publish_all(&self, messages: impl IntoIterator<Item = Message>) {
        let mut publisher = self.connect("");
        publisher.publish_all(messages);
        publisher.disconnect();
    }

    pub fn get(&self, path: &str) -> Response {
        http_get(self.address("http"), path)
    }

    #[track_caller]
    pub fn json(&self, path: &str) -> Value {
        let response = self.get(path);
        assert_eq!(response.status, 200, "{}", response.body);
        serde_json::from_str(&response.body).unwrap()
    }

    /// One series, named as Prometheus writes it: `topic16_subscriptions{table="filter"}`.
    #[track_caller]
    pub fn metric(&self, series: &str) -> usize {
        let page = self.get("/metrics").body;
        let value = page.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
        value.unwrap_or_else(|| panic!("no series {series} in\n{page}")).parse::<f64>().unwrap() as usize
    }

    #[track_caller]
    pub fn wait_for_metric(&self, series: &str, value: usize) {
        eventually(&format!("{series} is {value}"), || self.metric(series) == value);
    }

    #[track_caller]
    pub fn dropped(&self, reason: &str) -> usize {
        self.metric(&format!("topic16_messages_dropped_total{{reason=\"{reason}\"}}"))
    }

    /// Subscriptions in the core's table and in the filter trie.
    pub fn subscriptions(&self) -> [usize; 2] {
        ["topic16", "filter"].map(|table| self.metric(&format!("topic16_subscriptions{{table=\"{table}\"}}")))
    }

    /// Ends the broker with `signal`. Any but `KILL` must give a clean exit.
    #[track_caller]
    pub fn stop(&mut self, signal: Signal) {
        self.signal(signal);
        let status = self.wait();
        assert!(signal == Signal::KILL || status.success(), "the broker ended with {status}");
    }

    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        self.process.wait()
    }

    /// Starts a stopped broker again on the same files, with new ports and an empty log.
    #[track_caller]
    pub fn start_again(&mut self) {
        self.assert_no_panic();
        self.process = serve(&self.setup);
    }

    #[track_caller]
    pub fn restart(&mut self, signal: Signal) {
        self.stop(signal);
        self.start_again();
    }

    fn assert_no_panic(&self) {
        assert_eq!(self.log_lines(&["panicked"]), [""; 0]);
    }
}

impl Deref for Broker {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.assert_no_panic();
        }
    }
}

#[track_caller]
fn serve(setup: &Setup) -> Process {
    let process = setup.spawn();
    process.wait_for_log(&["listening for "]);
    eventually("the broker is ready", || process.log().iter().any(|line| line.ends_with("ready")));
    process
}
