//! The one thread that touches the file: a durable commit for each round of changes.

use std::{
    io,
    sync::Arc,
    thread::{self, JoinHandle},
    time::Duration,
};

use anyhow::{Context, anyhow};

use super::{
    changes::Changes,
    database::{self, Database, Error},
    directory::Directory,
    journal::{Read, Store},
};
use crate::metrics::Counters;

/// How often a failed commit is tried again, and the disk's free space is read.
const IDLE: Duration = Duration::from_secs(1);

/// The running thread.
pub struct Writer {
    store: Arc<Store>,
    thread: JoinHandle<anyhow::Result<()>>,
}

impl Writer {
    pub(super) fn spawn(
        directory: Directory,
        database: Database,
        counters: Arc<Counters>,
    ) -> io::Result<Self> {
        let store = Arc::new(Store::default());
        store.set_room(directory.room());
        let work = Work {
            store: store.clone(),
            counters,
            directory,
            database: Some(database),
            changes: Changes::default(),
            reads: Vec::new(),
        };
        Ok(Self { store, thread: thread::Builder::new().name("store".into()).spawn(|| work.run())? })
    }

    pub fn store(&self) -> Arc<Store> {
        self.store.clone()
    }

    /// Writes what is left, and closes the file.
    pub fn finish(self) -> anyhow::Result<()> {
        self.store.stop();
        self.thread.join().map_err(|_| anyhow!("the store's thread panicked"))?
    }
}

struct Work {
    store: Arc<Store>,
    counters: Arc<Counters>,
    /// `None` after a failure, from which redb recovers only by opening again.
    database: Option<Database>,
    directory: Directory,
    changes: Changes,
    reads: Vec<Read>,
}

impl Work {
    fn run(mut self) -> anyhow::Result<()> {
        let file = self.directory.file.display().to_string();
        loop {
            let round = self.store.next_round(IDLE);
            self.changes.merge(round.changes);
            self.reads.extend(round.reads);
            let outcome = database::unless_it_panics(|| self.catch_up());
            self.store.set_room(self.directory.room());
            match (&outcome, self.store.is_failing()) {
                (Ok(()), true) => tracing::info!("store {file} can be written again"),
                (Err(error), false) => tracing::error!(
                    "cannot write store {file}: {error}; until it can, whatever needs the disk is refused"
                ),
                _ => {}
            }
            if outcome.is_ok() {
                self.store.committed(round.ticket);
            } else {
                self.counters.store_errors.add(1);
                self.store.failed();
            }
            if round.is_last {
                return outcome.with_context(|| format!("the last changes did not reach store {file}"));
            }
        }
    }

    fn catch_up(&mut self) -> Result<(), Error> {
        let database = self.database.take().map_or_else(|| Database::open(&self.directory.file), Ok)?;
        if !self.changes.is_empty() {
            database.commit(&self.changes)?;
            self.changes = Changes::default();
            self.counters.commits.add(1);
        }
        while let Some(read) = self.reads.last() {
            let page = database.page(read.owner, read.positions.clone())?;
            if let Some(read) = self.reads.pop() {
                // Its reader may have left.
                let _ = read.reply.send(page);
            }
        }
        self.database = Some(database);
        Ok(())
    }
}
