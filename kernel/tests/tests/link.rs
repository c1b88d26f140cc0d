//! The kernel joined to the real broker, with Mosquitto's clients on the other side.

use std::{env, fs, process::Command};

use tempfile::TempDir;
use xinu_tests::{Running, path, run};

const NAMES: &str = r#"
[groups]
house = 1
office = 2
[topics]
temperature = 0x3F
"front door/bell" = 0x40
counter = 0x41
unheard = 0x42
"#;

struct Broker {
    process: Option<Running>,
    directory: TempDir,
    port: String,
}

impl Broker {
    fn start(files: &[(&str, &str)]) -> Self {
        let mut broker = Self { process: None, directory: tempfile::tempdir().unwrap(), port: "0".into() };
        for (name, text) in [("topic16.toml", NAMES)].iter().chain(files) {
            fs::write(broker.file(name), text).unwrap();
        }
        broker.restart();
        broker
    }

    fn restart(&mut self) {
        let target = env::var_os("CARGO_TARGET_DIR").map_or(path("../target"), Into::into);
        let mut command = Command::new(target.join("debug/topic16"));
        command.args(["--config", &self.file("topic16.toml"), "--data-dir", &self.file("data")]);
        command.args(["--listen", &format!("127.0.0.1:{}", self.port), "--http", "127.0.0.1:0"]);
        let process = self.process.insert(Running::start(command));
        self.port = process.skip_to("listening for mqtt on 127.0.0.1:");
        process.skip_to("ready");
    }

    fn stop(&mut self) {
        self.process = None;
    }

    fn file(&self, name: &str) -> String {
        self.directory.path().join(name).to_str().unwrap().into()
    }

    fn kernel_command(&self) -> Command {
        let (address, config) = (format!("localhost:{}", self.port), self.file("topic16.toml"));
        run(&["--broker", &address, "--config", &config, "tests/programs/remote.c"])
    }

    fn kernel(&self) -> Running {
        let mut kernel = Running::start(self.kernel_command());
        kernel.expect(&["ready"]);
        kernel
    }

    fn client(&self, program: &str, arguments: &[&str]) -> Running {
        let mut command = Command::new("stdbuf");
        command.args(["-oL", program, "-h", "127.0.0.1", "-p", &self.port]).args(arguments);
        Running::start(command)
    }

    /// At QoS 1, so that the broker has routed one message before the next is sent.
    fn publish(&self, path: &str, arguments: &[&str]) {
        let publisher = self.client("mosquitto_pub", &[&["-q", "1", "-t", path], arguments].concat());
        assert_eq!(publisher.finish(), (0, String::new()));
    }

    /// Starts the session that [`Self::watch`] reads, so that nothing published from now on is missed.
    fn subscribe(&self, filter: &str) {
        assert_eq!(self.watcher(filter, "-E").finish(), (0, String::new()));
    }

    fn watch(&self, filter: &str) -> Running {
        self.watcher(filter, "-v")
    }

    fn watcher(&self, filter: &str, option: &str) -> Running {
        self.client("mosquitto_sub", &["-c", "-i", filter, "-q", "1", "-t", filter, option])
    }
}

fn publish(kernel: &mut Running, address: u16, first: u32, count: u32) {
    kernel.type_line(&format!("{address} {first} {count}"));
}

#[test]
fn messages_reach_handlers_once() {
    let broker = Broker::start(&[]);
    broker.publish("house/temperature", &["-r", "-m", "1"]);
    let mut kernel = broker.kernel();
    broker.subscribe("+/temperature");

    broker.publish("house/temperature", &["-m", "77"]);
    broker.publish("*/temperature", &["-m", "4294967295"]);
    broker.publish("office/front door/bell", &["-m", "0"]);
    kernel.expect(&["house 013F 77", "house 003F 4294967295", "office 003F 4294967295", "anywhere 0240 0"]);

    // Had the kernel sent any of those back, it would come before this.
    publish(&mut kernel, 0x023F, 5, 1);
    assert_eq!(kernel.finish(), (0, "office 023F 5\n".into()));
    let mut watcher = broker.watch("+/temperature");
    watcher.skip_to("house/temperature 77");
    watcher.expect(&["*/temperature 4294967295", "office/temperature 5"]);
}

#[test]
fn events_reach_subscribers_once() {
    let broker = Broker::start(&[]);
    broker.subscribe("#");
    broker.subscribe("office/temperature");
    let mut kernel = broker.kernel();
    for (address, data) in [(0x013F, 42), (0x003F, 43), (0x0940, 44), (0x0109, 45), (0x0242, 46)] {
        publish(&mut kernel, address, data, 1);
    }
    kernel.expect(&["house 013F 42", "house 003F 43", "office 003F 43", "anywhere 0940 44"]);
    broker.watch("#").expect(&["house/temperature 42", "*/temperature 43", "office/unheard 46"]);
    broker.watch("office/temperature").expect(&["office/temperature 43"]);

    // Had the broker sent any of those back, it would come before this.
    broker.publish("house/temperature", &["-m", "47"]);
    kernel.expect(&["house 013F 47"]);
    assert_eq!(kernel.finish(), (0, String::new()));
}

#[test]
fn what_has_no_event_is_counted_and_skipped() {
    let broker = Broker::start(&[("large", &"1".repeat(1 << 20))]);
    let mut kernel = broker.kernel();
    for payload in ["warm", "", "-1", "21.5", "4294967296"] {
        broker.publish("house/temperature", &["-m", payload]);
    }
    broker.publish("house/temperature", &["-f", &broker.file("large")]);
    broker.publish("garage/front door/bell", &["-m", "1"]);
    broker.publish("house/temperature", &["-m", "2"]);

    let payloads = "xinu: link: messages skipped because the payload is not a decimal number of 32 bits";
    let groups = "xinu: link: messages skipped because the group is not pinned";
    kernel.expect(&[&format!("{payloads}: 1 so far"), &format!("{groups}: 1 so far"), "house 013F 2"]);
    assert_eq!(kernel.finish(), (0, format!("{payloads}: 6 in all\n{groups}: 1 in all\n")));
}

#[test]
fn bursts_cross_whole_and_in_order() {
    let broker = Broker::start(&[]);
    let mut kernel = broker.kernel();
    let mut publisher = broker.client("mosquitto_pub", &["-t", "house/counter", "-l"]);
    (0..20_000).for_each(|data| publisher.type_line(&data.to_string()));
    kernel.expect(&["counted 10000", "counted 20000"]);

    broker.subscribe("house/unheard");
    let mut watcher = broker.watch("house/unheard");
    publish(&mut kernel, 0x0142, 0, 5_000);
    assert_eq!(kernel.finish(), (0, String::new()));
    (0..5_000).for_each(|data| watcher.expect(&[&format!("house/unheard {data}")]));
}

#[test]
fn the_link_outlives_the_broker() {
    let mut broker = Broker::start(&[]);
    broker.subscribe("house/temperature");
    broker.stop();
    let mut kernel = Running::start(broker.kernel_command());
    kernel.skip_to("xinu: link is down");
    broker.restart();
    kernel.expect(&["xinu: link is up", "ready"]);

    broker.stop();
    kernel.skip_to("xinu: link is down");
    publish(&mut kernel, 0x013F, 1, 2);
    kernel.expect(&["house 013F 1", "house 013F 2"]);
    broker.restart();
    kernel.expect(&["xinu: link is up"]);
    broker.watch("house/temperature").expect(&["house/temperature 1", "house/temperature 2"]);
    broker.publish("house/temperature", &["-m", "3"]);
    kernel.expect(&["house 013F 3"]);

    // With the outbox overflowing, local delivery still goes on.
    broker.stop();
    kernel.skip_to("xinu: link is down");
    publish(&mut kernel, 0x0142, 0, 1 << 18);
    publish(&mut kernel, 0x013F, 4, 1);
    kernel.expect(&["house 013F 4", "xinu: link: events not sent because the outbox was full: 1 so far"]);
}

#[test]
fn the_kernel_logs_in_and_reports_refusals() {
    let config = format!("{NAMES}[auth]\npassword_file = \"passwd\"\nacl_file = \"acl\"\n");
    let acl = "user kernel\ntopic read #\n";
    let mut broker = Broker::start(&[("passwd", ""), ("acl", acl)]);
    broker.stop();
    let mut passwd = Command::new("mosquitto_passwd");
    passwd.args(["-b", &broker.file("passwd"), "kernel", "open sesame"]);
    assert_eq!(Running::start(passwd).finish().0, 0);
    fs::write(broker.file("topic16.toml"), config).unwrap();
    broker.restart();

    Running::start(broker.kernel_command()).skip_to("link is down: the broker refused the kernel");

    let mut command = broker.kernel_command();
    command.args(["--user", "kernel"]).env("MQTT_PASSWORD", "open sesame");
    let mut kernel = Running::start(command);
    publish(&mut kernel, 0x0142, 0, 1);
    kernel.expect(&["ready", "xinu: link: events that the broker refused: 1 so far"]);
}
