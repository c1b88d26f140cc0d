//! The redb file: its tables, and reading and writing them.

use std::{
    collections::BTreeMap,
    io::ErrorKind,
    ops::Range,
    panic::{AssertUnwindSafe, catch_unwind},
    path::Path,
};

use hashbrown::HashMap;
use redb::{Key, ReadableDatabase, ReadableTable, Table, TableDefinition};
use serde::Serialize;

use super::{
    changes::Changes,
    records::{Contents, FORMAT, Holdings, OwnerId, Page, QueueSummary, Queued},
};

const META: TableDefinition<&str, u64> = TableDefinition::new("meta");
const RETAINED: TableDefinition<&[u8], &[u8]> = TableDefinition::new("retained");
const OWNERS: TableDefinition<u64, &[u8]> = TableDefinition::new("owners");
const SUBSCRIPTIONS: TableDefinition<(u64, &str), &[u8]> = TableDefinition::new("subscriptions");
const QUEUED: TableDefinition<(u64, u64), &[u8]> = TableDefinition::new("queued");
const UNRELEASED: TableDefinition<(u64, u16), &[u8]> = TableDefinition::new("unreleased");
/// Only a node of a mesh has it.
const NOTES: TableDefinition<&[u8], &[u8]> = TableDefinition::new("notes");

/// Small, since the operating system caches the file too.
const CACHE_SIZE: usize = 16 << 20;
const PAGE_SIZE: usize = 512 << 10;

pub struct Database(redb::Database);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it has format {0}, and this version reads only format {FORMAT}; run a newer topic16")]
    Newer(u64),
    #[error("{0}")]
    Damaged(String),
    #[error("{0}")]
    Unavailable(Box<redb::Error>),
}

impl Database {
    /// Opens or creates the file, and checks every page of it.
    pub fn open(file: &Path) -> Result<Self, Error> {
        let mut builder = redb::Builder::new();
        let database = builder.set_cache_size(CACHE_SIZE).set_check_integrity_on_open(true).create(file)?;
        let format = match database.begin_read()?.open_table(META) {
            Err(redb::TableError::TableDoesNotExist(_)) => None,
            meta => meta?.get("format")?.map(|format| format.value()),
        };
        let database = Self(database);
        match format {
            Some(format) if format > FORMAT => return Err(Error::Newer(format)),
            Some(_) => {}
            None => database.commit(&Changes::default())?,
        }
        Ok(database)
    }

    /// Reads what a starting broker needs, and deletes queues that only a past connection owned.
    pub fn contents(&self) -> Result<Contents, Error> {
        let transaction = self.0.begin_read()?;
        let mut retained = Vec::new();
        for row in transaction.open_table(RETAINED)?.iter()? {
            retained.push(decode(row?.1.value())?);
        }
        let mut owners = BTreeMap::new();
        for row in transaction.open_table(OWNERS)?.iter()? {
            let (id, owner) = row?;
            let holdings = Holdings {
                id: OwnerId(id.value()),
                owner: decode(owner.value())?,
                subscriptions: Vec::new(),
                unreleased: Vec::new(),
                queue: QueueSummary::default(),
            };
            owners.insert(id.value(), holdings);
        }
        for row in transaction.open_table(SUBSCRIPTIONS)?.iter()? {
            let (key, record) = row?;
            if let Some(holdings) = owners.get_mut(&key.value().0) {
                holdings.subscriptions.push((key.value().1.into(), decode(record.value())?));
            }
        }
        for row in transaction.open_table(UNRELEASED)?.iter()? {
            let (id, packet_id) = row?.0.value();
            if let Some(holdings) = owners.get_mut(&id) {
                holdings.unreleased.push(packet_id);
            }
        }
        let mut orphans = Changes::default();
        for row in transaction.open_table(QUEUED)?.iter()? {
            let (key, queued) = row?;
            let (id, position) = key.value();
            if let Some(Holdings { queue, .. }) = owners.get_mut(&id) {
                queue.positions =
                    if queue.messages == 0 { position } else { queue.positions.start }..position + 1;
                queue.messages += 1;
                queue.bytes += decode::<Queued>(queued.value())?.message.size();
            } else if orphans.forgotten.last() != Some(&OwnerId(id)) {
                orphans.forgotten.push(OwnerId(id));
            }
        }
        if !orphans.forgotten.is_empty() {
            self.commit(&orphans)?;
        }
        let mut notes = Vec::new();
        match transaction.open_table(NOTES) {
            Err(redb::TableError::TableDoesNotExist(_)) => {}
            table => {
                for row in table?.iter()? {
                    let (key, value) = row?;
                    notes.push((key.value().to_vec(), decode(value.value())?));
                }
            }
        }
        Ok(Contents { retained, owners: owners.into_values().collect(), notes })
    }

    /// Writes all the changes or none, durably.
    pub fn commit(&self, changes: &Changes) -> Result<(), Error> {
        let transaction = self.0.begin_write()?;
        {
            let mut meta = transaction.open_table(META)?;
            if meta.get("format")?.is_none() {
                meta.insert("format", FORMAT)?;
            }
            let mut retained = transaction.open_table(RETAINED)?;
            let mut owners = transaction.open_table(OWNERS)?;
            let mut subscriptions = transaction.open_table(SUBSCRIPTIONS)?;
            let mut queued = transaction.open_table(QUEUED)?;
            let mut unreleased = transaction.open_table(UNRELEASED)?;
            let buffer = &mut Vec::new();
            for (path, message) in in_key_order(&changes.retained) {
                set(&mut retained, path.as_bytes(), message.as_ref(), buffer)?;
            }
            for (id, owner) in in_key_order(&changes.owners) {
                set(&mut owners, id.0, Some(owner), buffer)?;
            }
            for ((id, filter), record) in in_key_order(&changes.subscriptions) {
                set(&mut subscriptions, (id.0, filter.as_str()), record.as_ref(), buffer)?;
            }
            for ((id, position), record) in in_key_order(&changes.queued) {
                set(&mut queued, (id.0, *position), record.as_ref(), buffer)?;
            }
            for ((id, packet_id), held) in in_key_order(&changes.unreleased) {
                set(&mut unreleased, (id.0, *packet_id), held.then_some(&()), buffer)?;
            }
            if !changes.notes.is_empty() {
                let mut notes = transaction.open_table(NOTES)?;
                for (key, value) in in_key_order(&changes.notes) {
                    set(&mut notes, key.as_slice(), value.as_ref(), buffer)?;
                }
            }
            for &OwnerId(id) in &changes.forgotten {
                owners.remove(id)?;
                subscriptions.retain_in((id, "")..(id + 1, ""), |_, _| false)?;
                queued.retain_in((id, 0)..(id + 1, 0), |_, _| false)?;
                unreleased.retain_in((id, 0)..(id + 1, 0), |_, _| false)?;
            }
        }
        Ok(transaction.commit()?)
    }

    pub fn page(&self, OwnerId(id): OwnerId, positions: Range<u64>) -> Result<Page, Error> {
        let table = self.0.begin_read()?.open_table(QUEUED)?;
        let (mut messages, mut bytes) = (Vec::new(), 0);
        for row in table.range((id, positions.start)..(id, positions.end))? {
            let (key, queued) = row?;
            let position = key.value().1;
            if bytes >= PAGE_SIZE {
                return Ok(Page { messages, end: position });
            }
            let queued: Queued = decode(queued.value())?;
            bytes += queued.message.size();
            messages.push((position, queued));
        }
        Ok(Page { messages, end: positions.end })
    }
}

/// redb may panic on a damaged page. That must be a failure like any other, and not a silent store.
pub fn unless_it_panics<T>(work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(Error::Damaged("its pages make no sense".into())))
}

/// Neighbouring keys share pages.
fn in_key_order<K: Ord, V>(changes: &HashMap<K, V>) -> Vec<(&K, &V)> {
    let mut sorted: Vec<_> = changes.iter().collect();
    sorted.sort_unstable_by_key(|(key, _)| *key);
    sorted
}

fn set<K: Key>(
    table: &mut Table<K, &[u8]>,
    key: K::SelfType<'_>,
    value: Option<&impl Serialize>,
    buffer: &mut Vec<u8>,
) -> Result<(), Error> {
    match value {
        Some(value) => {
            buffer.clear();
            postcard::to_io(value, &mut *buffer).map_err(damaged)?;
            table.insert(key, buffer.as_slice())?
        }
        None => table.remove(key)?,
    };
    Ok(())
}

fn decode<'a, T: serde::Deserialize<'a>>(bytes: &'a [u8]) -> Result<T, Error> {
    postcard::from_bytes(bytes).map_err(damaged)
}

fn damaged(error: postcard::Error) -> Error {
    Error::Damaged(format!("a record is unreadable: {error}"))
}

impl<E: Into<redb::Error>> From<E> for Error {
    fn from(error: E) -> Self {
        match error.into() {
            redb::Error::Corrupted(cause) => Self::Damaged(cause),
            redb::Error::Io(cause)
                if matches!(cause.kind(), ErrorKind::InvalidData | ErrorKind::UnexpectedEof) =>
            {
                Self::Damaged(cause.to_string())
            }
            other => Self::Unavailable(Box::new(other)),
        }
    }
}
