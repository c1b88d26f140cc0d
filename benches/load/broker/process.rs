//! A running broker: its start and end, its core, and what it has used.

use std::{
    ffi::OsStr,
    fs::{self, File},
    net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream},
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Error, Result, bail, ensure};
use nix::{
    sys::signal::{Signal, kill},
    time::clock_getcpuclockid,
    unistd::Pid,
};
use tempfile::TempDir;

use super::cores::Cores;
use crate::{client::Endpoint, fault::Fault};

pub const TOPIC16_CONFIG: &str = "topic16.toml";
const REST: Duration = Duration::from_millis(100);
const LONGEST_START_OR_STOP: Duration = Duration::from_secs(60);

/// Dropping it kills the process and removes its files.
pub struct Broker {
    pub endpoint: Endpoint,
    child: Child,
    command: Command,
    cores: Cores,
    directory: TempDir,
}

impl Broker {
    /// Returns once the broker listens.
    pub fn start(mut command: Command, endpoint: Endpoint, directory: TempDir, cores: Cores) -> Result<Self> {
        let log = File::create(directory.path().join("log"))?;
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        let child = cores.spawn(&mut command)?;
        let mut broker = Self { endpoint, child, command, cores, directory };
        broker.await_listener().map_err(|error| broker.explain(error))?;
        Ok(broker)
    }

    /// Stops the broker cleanly and starts it on the same files. Returns the moment of that start.
    pub fn restart(&mut self) -> Result<Instant> {
        kill(self.pid(), Signal::SIGTERM)?;
        wait_until(|| Ok(self.child.try_wait()?.is_some())).context("while stopping")?;
        let started = Instant::now();
        self.child = self.cores.spawn(&mut self.command)?;
        self.await_listener()?;
        Ok(started)
    }

    /// Restarts topic16 as a node of a mesh. Returns the address on which another can connect.
    pub fn listen_for_mesh(&mut self) -> Result<SocketAddr> {
        let address = free_address()?;
        self.reconfigure(&format!("[mesh]\nlisten = \"{address}\"\n")).map(|()| address)
    }

    /// Restarts topic16 with one more section in its configuration.
    pub fn reconfigure(&mut self, section: &str) -> Result<()> {
        let file = self.directory.path().join(TOPIC16_CONFIG);
        fs::write(&file, fs::read_to_string(&file)? + section)?;
        self.restart().map(drop)
    }

    /// Starts a node like this one, on the same core, that connects to `mesh`.
    pub fn start_neighbour(&self, mesh: SocketAddr) -> Result<Self> {
        let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
        let endpoint = Endpoint { address: free_address()?, certificate: None, ..self.endpoint };
        let config = fs::read_to_string(self.directory.path().join(TOPIC16_CONFIG))?
            .replace(&format!("\"{}\"", self.endpoint.address), &format!("\"{}\"", endpoint.address))
            .replace(&format!("listen = \"{mesh}\""), &format!("connect = [\"{mesh}\"]"));
        fs::write(directory.path().join(TOPIC16_CONFIG), config)?;
        let mut command = Command::new(self.program());
        command.env_clear().current_dir(directory.path()).args(["--config", TOPIC16_CONFIG]);
        Self::start(command, endpoint, directory, self.cores)
    }

    pub fn await_log(&self, word: &str) -> Result<()> {
        wait_until(|| Ok(self.log()?.contains(word)))
    }

    /// Waits until it has finished all that it was asked to do.
    pub fn await_rest(&self) -> Result<()> {
        wait_until(|| {
            let before = self.cpu_time()?;
            thread::sleep(REST);
            Ok(self.cpu_time()? - before < REST / 20)
        })
    }

    pub fn program(&self) -> &OsStr {
        self.command.get_program()
    }

    pub fn http_address(&self) -> Result<String> {
        let log = self.log()?;
        let address = log.lines().find_map(|line| line.split_once("listening for http on "));
        Ok(address.context("it has no HTTP listener")?.1.into())
    }

    /// Repeats `act`, which returns how many things it did, for `length` and at least once. Returns
    /// the broker's CPU seconds for each thing.
    pub fn cpu_for_each(&self, length: Duration, mut act: impl FnMut() -> Result<usize>) -> Result<f64> {
        let (started, before, mut things) = (Instant::now(), self.cpu_time()?, 0);
        while things == 0 || started.elapsed() < length {
            things += act()?;
        }
        Ok((self.cpu_time()? - before).as_secs_f64() / things as f64)
    }

    /// User and system time of all its threads.
    pub fn cpu_time(&self) -> Result<Duration> {
        Ok(clock_getcpuclockid(self.pid())?.now()?.into())
    }

    pub fn resident_bytes(&self) -> Result<f64> {
        let totals = fs::read_to_string(format!("/proc/{}/smaps_rollup", self.pid()))?;
        let field = totals.lines().find_map(|line| line.strip_prefix("Rss:")?.strip_suffix("kB"));
        Ok(field.context("smaps_rollup has no Rss")?.trim().parse::<f64>()? * 1024.0)
    }

    /// Adds the broker's last words to `error`.
    pub fn explain(&self, error: Error) -> Error {
        match self.log().unwrap_or_default().lines().next_back() {
            Some(line) => error.context(format!("after logging {line:?}")),
            None => error,
        }
    }

    fn log(&self) -> Result<String> {
        Ok(fs::read_to_string(self.directory.path().join("log"))?)
    }

    fn await_listener(&mut self) -> Result<()> {
        wait_until(|| match self.child.try_wait()? {
            Some(status) => bail!("ended at start with {status}"),
            None => Ok(TcpStream::connect(self.endpoint.address).is_ok()),
        })
    }

    fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id().cast_signed())
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub fn free_address() -> Result<SocketAddr> {
    Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?)
}

fn wait_until(mut done: impl FnMut() -> Result<bool>) -> Result<()> {
    let started = Instant::now();
    while !done()? {
        ensure!(started.elapsed() < LONGEST_START_OR_STOP, Fault::Stalled);
        thread::sleep(Duration::from_micros(250));
    }
    Ok(())
}
