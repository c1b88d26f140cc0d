//! The cores on which a broker and the generator run.

use std::process::{Child, Command};

use anyhow::{Context, Result};
use nix::{
    sched::{CpuSet, sched_getaffinity, sched_setaffinity},
    unistd::Pid,
};

const THIS_THREAD: Pid = Pid::from_raw(0);

#[derive(Clone, Copy)]
pub struct Cores {
    broker: CpuSet,
    generator: CpuSet,
}

impl Cores {
    /// One each, of the first two that this process may use.
    pub fn choose() -> Result<Self> {
        let allowed = sched_getaffinity(THIS_THREAD)?;
        let mut cores = members(&allowed);
        let (broker, generator) = cores.next().zip(cores.next()).context("the load test needs two cores")?;
        Ok(Self { broker: set_of([broker])?, generator: set_of([generator])? })
    }

    /// The same two, for both.
    pub fn shared(&self) -> Result<Self> {
        let both = set_of(members(&self.broker).chain(members(&self.generator)))?;
        Ok(Self { broker: both, generator: both })
    }

    /// A child inherits its parent's cores, so the broker sees its own from its first instruction.
    pub fn spawn(&self, broker: &mut Command) -> Result<Child> {
        sched_setaffinity(THIS_THREAD, &self.broker)?;
        let child = broker.spawn();
        sched_setaffinity(THIS_THREAD, &self.generator)?;
        Ok(child?)
    }
}

fn members(set: &CpuSet) -> impl Iterator<Item = usize> {
    (0..CpuSet::count()).filter(|&core| set.is_set(core) == Ok(true))
}

fn set_of(cores: impl IntoIterator<Item = usize>) -> Result<CpuSet> {
    let mut set = CpuSet::new();
    cores.into_iter().try_for_each(|core| set.set(core))?;
    Ok(set)
}
