//! Stands in for the mesh in a build without it, whose configuration never asks for one.

use crate::{broker::Broker, config, store::Note};

pub enum Absent {}

pub fn open(_: &config::Mesh) -> anyhow::Result<Absent> {
    anyhow::bail!("this build has no mesh")
}

impl Absent {
    pub fn restore(&mut self, _: Vec<Note>, _: &mut config::Endpoints) {
        match *self {}
    }

    pub async fn join(self, _: &Broker, _: &config::Endpoints) -> Self {
        self
    }

    pub fn is_drained(&self) -> bool {
        match *self {}
    }

    pub async fn leave(self) {}
}
