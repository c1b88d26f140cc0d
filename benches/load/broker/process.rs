//! A running broker: its start and end, its core, and what it has used.

use std::{
    fs::{self, File},
    net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream},
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Error, Result, bail, ensure};
use nix::{
    sched::{CpuSet, sched_getaffinity, sched_setaffinity},
    sys::signal::{Signal, kill},
    time::clock_getcpuclockid,
    unistd::Pid,
};
use tempfile::TempDir;

use crate::{client::Endpoint, fault::Fault};

pub const TOPIC16_CONFIG: &str = "topic16.toml";
const THIS_THREAD: Pid = Pid::from_raw(0);
const LONGEST_START_OR_STOP: Duration = Duration::from_secs(60);

/// Dropping it kills the process and removes its files.
pub struct Broker {
    pub endpoint: Endpoint,
    child: Child,
    command: Command,
    cores: Option<Cores>,
    directory: TempDir,
}

#[derive(Clone, Copy)]
pub struct Cores {
    broker: usize,
    generator: usize,
}

impl Broker {
    /// Returns once the broker listens.
    pub fn start(
        mut command: Command,
        endpoint: Endpoint,
        directory: TempDir,
        cores: Option<Cores>,
    ) -> Result<Self> {
        let log = File::create(directory.path().join("log"))?;
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        let child = spawn(&mut command, cores)?;
        let mut broker = Self { endpoint, child, command, cores, directory };
        broker.await_listener().map_err(|error| broker.explain(error))?;
        Ok(broker)
    }

    /// Stops the broker cleanly and starts it on the same files. Returns the moment of that start.
    pub fn restart(&mut self) -> Result<Instant> {
        kill(self.pid(), Signal::SIGTERM)?;
        wait_until(|| Ok(self.child.try_wait()?.is_some())).context("while stopping")?;
        let started = Instant::now();
        self.child = spawn(&mut self.command, self.cores)?;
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
        let mut command = Command::new(self.command.get_program());
        command.env_clear().current_dir(directory.path()).args(["--config", TOPIC16_CONFIG]);
        Self::start(command, endpoint, directory, self.cores)
    }

    pub fn await_log(&self, word: &str) -> Result<()> {
        wait_until(|| Ok(fs::read_to_string(self.directory.path().join("log"))?.contains(word)))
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
        let log = fs::read_to_string(self.directory.path().join("log")).unwrap_or_default();
        match log.lines().next_back() {
            Some(line) => error.context(format!("after logging {line:?}")),
            None => error,
        }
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

impl Cores {
    /// The first two cores that this process may use.
    pub fn choose() -> Result<Self> {
        let allowed = sched_getaffinity(THIS_THREAD)?;
        let mut cores = (0..CpuSet::count()).filter(|&core| allowed.is_set(core) == Ok(true));
        let (broker, generator) = cores.next().zip(cores.next()).context("the load test needs two cores")?;
        Ok(Self { broker, generator })
    }
}

pub fn free_address() -> Result<SocketAddr> {
    Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?)
}

/// A child inherits its parent's core, so the broker sees one core from its first instruction.
fn spawn(command: &mut Command, cores: Option<Cores>) -> Result<Child> {
    let Some(cores) = cores else { return Ok(command.spawn()?) };
    move_to(cores.broker)?;
    let child = command.spawn();
    move_to(cores.generator)?;
    Ok(child?)
}

fn move_to(core: usize) -> Result<()> {
    let mut set = CpuSet::new();
    set.set(core)?;
    Ok(sched_setaffinity(THIS_THREAD, &set)?)
}

fn wait_until(mut done: impl FnMut() -> Result<bool>) -> Result<()> {
    let started = Instant::now();
    while !done()? {
        ensure!(started.elapsed() < LONGEST_START_OR_STOP, Fault::Stalled);
        thread::sleep(Duration::from_millis(2));
    }
    Ok(())
}
