//! A password file: one `user:hash` a line.

use hashbrown::HashMap;

use super::{Error, Hash};
use crate::config::TextFile;

pub struct Users {
    accounts: HashMap<Box<str>, Account>,
}

struct Account {
    hash: Hash,
    line: usize,
}

impl Users {
    /// No error quotes a line, since it may hold a password.
    pub fn parse(file: &TextFile) -> Result<Self, Error> {
        let mut accounts = HashMap::new();
        for line in file.lines() {
            let line = line?;
            let fields = line.text.split_once(':').filter(|(user, _)| !user.is_empty());
            let (user, hash) = fields.ok_or_else(|| line.error("expected user:hash"))?;
            let user = user.trim_end();
            let hash = Hash::parse(hash.trim_start()).ok_or_else(|| {
                line.error(format_args!(
                    "user {user:?} has no whole $6$, $7$ or $argon2id$ hash; \
                     remove the line and add the user with `topic16 passwd`"
                ))
            })?;
            if let Some(first) = accounts.insert(user.into(), Account { hash, line: line.number }) {
                return Err(line.error(format_args!("user {user:?} is on line {} already", first.line)));
            }
        }
        Ok(Self { accounts })
    }

    pub fn contains(&self, user: &str) -> bool {
        self.accounts.contains_key(user)
    }

    /// Where the file has `user`, counting from 1.
    pub fn line_of(&self, user: &str) -> Option<usize> {
        self.accounts.get(user).map(|account| account.line)
    }

    /// Blocks for as long as the hash was made to take.
    pub fn verify(&self, user: &str, password: &[u8]) -> bool {
        if let Some(account) = self.accounts.get(user) {
            return account.hash.verify(password);
        }
        // A quicker refusal would tell a stranger which names exist.
        std::hint::black_box(self.accounts.values().next().map(|decoy| decoy.hash.verify(password)));
        false
    }
}
