//! The data directory: holding it, opening the file in it, and the room that it has.

use std::{
    fs::{self, DirBuilder, File, TryLockError},
    os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt},
    path::{Path, PathBuf},
    time::UNIX_EPOCH,
};

use anyhow::{Context, bail};

use super::{
    database::{self, Database, Error},
    records::Contents,
};

/// Holding one proves that no other broker uses the directory.
pub struct Directory {
    pub file: PathBuf,
    /// Ours and not redb's, which lapses while a failed database is reopened.
    lock: File,
}

impl Directory {
    pub fn hold(path: &Path) -> anyhow::Result<Self> {
        let unusable = || format!("cannot use data directory {}", path.display());
        DirBuilder::new().recursive(true).mode(0o700).create(path).with_context(unusable)?;
        let lock = File::open(path).with_context(unusable)?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => {
                bail!(
                    "data directory {} is in use by another broker; stop it or set data_dir",
                    path.display()
                )
            }
            locked => locked.with_context(unusable)?,
        }
        Ok(Self { file: path.join("store.redb"), lock })
    }

    /// Opens the store. A damaged file is moved aside, and an empty one takes its place.
    pub fn open(&self) -> anyhow::Result<(Database, Contents)> {
        let file = self.file.display();
        let opened = match self.read() {
            Err(Error::Damaged(cause)) => {
                let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
                let mut names = (now..).map(|time| self.file.with_extension(format!("redb.damaged-{time}")));
                let aside = names.find(|name| !name.exists()).unwrap_or_default();
                fs::rename(&self.file, &aside)
                    .with_context(|| format!("cannot move damaged store {file} aside"))?;
                tracing::error!(
                    "store {file} is damaged ({cause}); moved it to {} and starting empty",
                    aside.display()
                );
                self.read()
            }
            opened => opened,
        };
        opened.with_context(|| format!("cannot open store {file}"))
    }

    /// The bytes that the file has, and those that it could still get.
    pub fn room(&self) -> Option<u64> {
        let disk = rustix::fs::fstatvfs(&self.lock).ok()?;
        Some(disk.f_bavail * disk.f_frsize + fs::metadata(&self.file).ok()?.blocks() * 512)
    }

    fn read(&self) -> Result<(Database, Contents), Error> {
        // Messages are private, whatever the directory's mode is.
        File::options().create(true).append(true).mode(0o600).open(&self.file)?;
        database::unless_it_panics(|| {
            let database = Database::open(&self.file)?;
            database.contents().map(|contents| (database, contents))
        })
    }
}
