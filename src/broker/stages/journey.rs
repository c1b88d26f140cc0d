//! A message's way through the stages, as a plain value that says nothing of where their holders are.

use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    sync::Arc,
};

use compact_str::CompactString;

use crate::{access::Identity, message::OwnedMessage};

#[derive(Debug, Clone)]
pub struct Journey {
    pub plan: Arc<Plan>,
    /// How many of the plan's stages are behind it.
    pub passed: usize,
    pub message: OwnedMessage,
}

/// What one sender's messages to one group have in common. It is fixed when they set out.
#[derive(Debug)]
pub struct Plan {
    pub sender: Identity,
    /// Stands for the sender. Messages in one lane leave each stage in the order in which they came.
    pub lane: u64,
    /// The endpoint that the sender holds, or nothing.
    pub from: CompactString,
    /// A group, or `*`.
    pub to: CompactString,
    /// Each as `stage@endpoint`, in the order in which they are met.
    pub stages: Vec<CompactString>,
    pub reach: Reach,
}

/// Who gets a message at the end of its stages.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// The subscribers in the group `to`.
    Group,
    /// Nobody yet: it is a broadcast, and parts into a journey for each group with a chain and one for the rest.
    Fork,
    /// A broadcast's subscribers in group 0, and in the groups that have no chain.
    Rest,
}

impl Journey {
    pub fn next_stage(&self) -> Option<&CompactString> {
        self.plan.stages.get(self.passed)
    }
}

impl Plan {
    pub fn new(
        sender: &Identity,
        from: &str,
        to: &str,
        stages: Vec<CompactString>,
        reach: Reach,
    ) -> Arc<Self> {
        let lane = BuildHasherDefault::<DefaultHasher>::new().hash_one(sender);
        Arc::new(Self { sender: sender.clone(), lane, from: from.into(), to: to.into(), stages, reach })
    }
}
