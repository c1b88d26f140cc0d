//! Finds the brokers, and starts each on loopback in a directory of its own.

mod config;
mod cores;
mod process;

use std::{
    collections::BTreeMap,
    env, fmt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use nix::sys::resource::{Resource, getrlimit, setrlimit};

use crate::client::{Endpoint, Protocol, Transport};
use config::Config;
use cores::Cores;
pub use process::Broker;

/// The peers come from the command line; topic16 always runs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Kind {
    #[value(skip)]
    Topic16,
    #[value(name = "flashmq")]
    FlashMq,
    Mosquitto,
    NatsServer,
    /// topic16 with one worker and no ACL.
    #[value(skip)]
    Baseline,
}

/// What a broker is configured to serve.
#[derive(Clone, Copy)]
pub struct Setup {
    pub protocol: Protocol,
    pub transport: Transport,
    pub acl_rules: usize,
    /// With more than one, nothing is pinned.
    pub workers: u16,
}

pub struct Launcher {
    programs: BTreeMap<Kind, PathBuf>,
    cores: Cores,
}

impl Kind {
    pub fn is_topic16(self) -> bool {
        matches!(self, Self::Topic16 | Self::Baseline)
    }

    /// Debian puts brokers in /usr/sbin, which is not on an ordinary user's PATH.
    fn find(self) -> Option<PathBuf> {
        let name = self.to_possible_value()?;
        let path = env::var_os("PATH").unwrap_or_default();
        let directories = env::split_paths(&path).chain(["/usr/sbin".into()]);
        directories.map(|directory| directory.join(name.get_name())).find(|program| program.is_file())
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Topic16 => "topic16",
            Self::FlashMq => "FlashMQ",
            Self::Mosquitto => "Mosquitto",
            Self::NatsServer => "nats-server",
            Self::Baseline => "baseline",
        })
    }
}

impl Launcher {
    /// A peer that is named must be installed. With none named, those installed take part.
    pub fn new(topic16: &Path, peers: Option<&[Kind]>) -> Result<Self> {
        let topic16 = topic16.canonicalize().with_context(|| format!("cannot find {}", topic16.display()))?;
        let mut programs = BTreeMap::from([(Kind::Topic16, topic16.clone())]);
        for &peer in peers.unwrap_or(Kind::value_variants()) {
            let program = peer.find();
            ensure!(program.is_some() || peers.is_none(), "{peer} is not on PATH");
            programs.extend(program.map(|program| (peer, program)));
        }
        programs.iter().for_each(|(kind, program)| eprintln!("{kind} is {}", program.display()));
        programs.insert(Kind::Baseline, topic16);

        let (_, most_files) = getrlimit(Resource::RLIMIT_NOFILE)?;
        setrlimit(Resource::RLIMIT_NOFILE, most_files, most_files)?;
        Ok(Self { programs, cores: Cores::choose()? })
    }

    pub fn has(&self, kind: Kind) -> bool {
        self.programs.contains_key(&kind)
    }

    pub fn start(&self, kind: Kind, setup: Setup) -> Result<Broker> {
        // Under target/, since /tmp may be in memory and the store should meet a real disk.
        let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
        let address = process::free_address()?;
        let cores = if setup.workers == 1 { self.cores } else { self.cores.shared()? };
        let setup = if kind == Kind::Baseline { Setup { acl_rules: 0, workers: 1, ..setup } } else { setup };
        let config = Config { directory: directory.path(), address, setup };
        let certificate =
            (setup.transport == Transport::Tls).then(|| config.write_certificate()).transpose()?;
        let mut command = std::process::Command::new(&self.programs[&kind]);
        // No variable of the caller's may change a broker's defaults.
        command.env_clear().current_dir(directory.path()).args(config.write(kind)?);
        let endpoint =
            Endpoint { address, protocol: setup.protocol, transport: setup.transport, certificate };
        Broker::start(command, endpoint, directory, cores)
    }
}
