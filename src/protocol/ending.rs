//! Why a connection ends.

use std::io;

use crate::{
    broker::{Eviction, Farewell},
    wire::mqtt::{Code, Fault},
};

#[derive(Debug, thiserror::Error)]
pub enum Ending {
    #[error("it said goodbye")]
    Goodbye(Farewell),
    #[error("it closed the connection")]
    Closed,
    #[error("{0}")]
    Broken(#[from] io::Error),
    /// The broker ends it, and tells the client why if it can.
    #[error("{0}")]
    Fault(#[from] Fault),
}

impl From<Eviction> for Ending {
    fn from(eviction: Eviction) -> Self {
        let code = match eviction {
            Eviction::TakenOver => Code::SessionTakenOver,
            Eviction::Shutdown => Code::ServerShuttingDown,
            Eviction::UserRemoved => Code::NotAuthorized,
            Eviction::NotReading => Code::QuotaExceeded,
        };
        Fault::new(code, eviction.to_string()).into()
    }
}
