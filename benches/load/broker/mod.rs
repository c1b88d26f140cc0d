//! Finds the brokers, and starts each on loopback in a directory of its own.

mod config;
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
pub use process::Broker;
use process::Cores;

/// The peers come from the command line; topic16 always runs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Kind {
    #[value(skip)]
    Topic16,
    #[value(name = "flashmq")]
    FlashMq,
    Mosquitto,
    NatsServer,
    #[value(skip)]
    Topic16WithoutAcl,
}

/// What a broker is configured to serve.
#[derive(Clone, Copy)]
pub struct Setup {
    pub protocol: Protocol,
    pub transport: Transport,
    pub acl_rules: usize,
}

pub struct Launcher {
    programs: BTreeMap<Kind, PathBuf>,
    workers: u16,
    cores: Option<Cores>,
}

impl Kind {
    pub fn is_topic16(self) -> bool {
        matches!(self, Self::Topic16 | Self::Topic16WithoutAcl)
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
            Self::Topic16WithoutAcl => "topic16 without ACL",
        })
    }
}

impl Launcher {
    /// A peer that is named must be installed. With none named, those installed take part.
    pub fn new(topic16: &Path, peers: Option<&[Kind]>, workers: u16) -> Result<Self> {
        let topic16 = topic16.canonicalize().with_context(|| format!("cannot find {}", topic16.display()))?;
        let mut programs = BTreeMap::from([(Kind::Topic16, topic16.clone())]);
        for &peer in peers.unwrap_or(Kind::value_variants()) {
            let program = peer.find();
            ensure!(program.is_some() || peers.is_none(), "{peer} is not on PATH");
            programs.extend(program.map(|program| (peer, program)));
        }
        programs.iter().for_each(|(kind, program)| eprintln!("{kind} is {}", program.display()));
        programs.insert(Kind::Topic16WithoutAcl, topic16);

        let (_, most_files) = getrlimit(Resource::RLIMIT_NOFILE)?;
        setrlimit(Resource::RLIMIT_NOFILE, most_files, most_files)?;
        Ok(Self { programs, workers, cores: (workers == 1).then(Cores::choose).transpose()? })
    }

    pub fn has(&self, kind: Kind) -> bool {
        self.programs.contains_key(&kind)
    }

    pub fn start(&self, kind: Kind, setup: Setup) -> Result<Broker> {
        // Under target/, since /tmp may be in memory and the store should meet a real disk.
        let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
        let address = process::free_address()?;
        let config = Config { directory: directory.path(), address, setup, workers: self.workers };
        let certificate =
            (setup.transport == Transport::Tls).then(|| config.write_certificate()).transpose()?;
        let mut command = std::process::Command::new(&self.programs[&kind]);
        // No variable of the caller's may change a broker's defaults.
        command.env_clear().current_dir(directory.path()).args(config.write(kind)?);
        let endpoint =
            Endpoint { address, protocol: setup.protocol, transport: setup.transport, certificate };
        Broker::start(command, endpoint, directory, self.cores)
    }
}
