//! Who may connect, and what each may read and write. The files are Mosquitto's.

mod acl;
mod hash;
mod rule;
#[cfg(test)]
mod tests;
mod trie;
mod users;

use std::sync::Arc;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

pub use crate::config::Error;
use crate::config::{Auth, TextFile};
use acl::Acl;
pub use hash::Hash;
use rule::Rights;
pub use users::Users;

/// Whose session this is, and whom the ACL is asked about.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Identity {
    pub client_id: CompactString,
    /// Only a name that a password or a certificate has proved.
    pub user: Option<Arc<str>>,
}

/// The password and ACL files as they were when read. The default has neither, and allows everything.
#[derive(Default)]
pub struct Access {
    users: Option<Users>,
    acl: Option<Acl>,
}

impl Access {
    pub fn load(auth: &Auth) -> Result<Self, Error> {
        let users = auth.password_file.as_deref().map(|path| Users::parse(&TextFile::read(path)?));
        let acl = auth.acl_file.as_deref().map(|path| Acl::parse(&TextFile::read(path)?));
        Ok(Self { users: users.transpose()?, acl: acl.transpose()? })
    }

    /// The password file, if there is one.
    pub fn users(&self) -> Option<&Users> {
        self.users.as_ref()
    }

    #[inline]
    pub fn may_read(&self, who: &Identity, path: &str) -> bool {
        self.acl.as_ref().is_none_or(|acl| acl.allows(who, path, Rights::READ))
    }

    #[inline]
    pub fn may_write(&self, who: &Identity, path: &str) -> bool {
        self.acl.as_ref().is_none_or(|acl| acl.allows(who, path, Rights::WRITE))
    }

    /// Whether one `deny` closes every path that `filter` matches.
    #[inline]
    pub fn refuses_filter(&self, who: &Identity, filter: &str) -> bool {
        self.acl.as_ref().is_some_and(|acl| acl.refuses_filter(who, filter))
    }

    /// Whether a `deny` keeps `who` from publishing `topic` in at least one group.
    #[inline]
    pub fn denies_in_some_group(&self, who: &Identity, topic: &str) -> bool {
        self.acl.as_ref().is_some_and(|acl| acl.denies_in_some_group(who, topic))
    }
}
