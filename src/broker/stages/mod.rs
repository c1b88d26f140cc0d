//! Endpoints and their stages: clients that check, change or drop a message before anybody reads it.
//!
//! A batch sets aside what has stages to pass, and the stages' answers (`detour`). Once it has
//! unlocked the routes, it takes them as far as they can go (`tour`): to wait at a stage (`station`),
//! or to their subscribers (`arrival`). A QoS 1 or 2 publisher is told through a `promise`.

mod abroad;
mod arrival;
mod bindings;
mod detour;
mod journey;
mod promise;
mod question;
mod station;
mod tour;

use std::sync::Arc;

pub use abroad::{Binding, Reply};
pub use bindings::{Bindings, Role, Unbound, is_binding};
use compact_str::CompactString;
pub use detour::{Detour, Way};
use hashbrown::HashMap;
pub use journey::Reach;
pub use promise::Promise;

use self::{journey::Journey, station::Station};
use super::{Broker, session::Session};
use crate::store::OwnerId;

/// The groups whose filters bind a client, and which carry no ordinary messages.
const ENDPOINT_GROUP: &str = "$endpoint";
const STAGE_GROUP: &str = "$stage";

/// Every message that is on its way. One lock covers all, which keeps a sender's messages in order.
#[derive(Default)]
pub struct Stages {
    /// By `stage@endpoint`.
    stations: HashMap<CompactString, Station>,
    /// QoS 2 messages by session and packet identifier, so that one sent again does not set out again.
    once: HashMap<(OwnerId, u16), Promise>,
}

/// A journey, with what only this process knows of its sender.
struct Traveller {
    journey: Journey,
    session: Arc<Session>,
    promise: Option<Promise>,
}

impl Broker {
    /// How many messages wait at stages.
    pub fn messages_at_stages(&self) -> usize {
        self.stages.lock().stations.values().map(Station::messages).sum()
    }
}
