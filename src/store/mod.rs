//! What survives a restart: retained messages, persistent sessions and their queues, in one redb file.

mod changes;
mod database;
mod directory;
mod journal;
mod records;
mod writer;

use std::{path::Path, sync::Arc};

pub use journal::{Store, Ticket, Watch};
pub use records::*;
pub use writer::Writer;

use crate::metrics::Counters;

/// Takes the data directory, reads what it holds, and starts the thread that writes to it.
pub fn open(data_dir: &Path, counters: Arc<Counters>) -> anyhow::Result<(Writer, Contents)> {
    let directory = directory::Directory::hold(data_dir)?;
    let (database, contents) = directory.open()?;
    Ok((Writer::spawn(directory, database, counters)?, contents))
}
