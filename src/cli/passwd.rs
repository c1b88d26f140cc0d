//! `topic16 passwd`: sets one user's password, and leaves the other lines of the file as they are.

use std::fs;
use std::io::{self, IsTerminal, Write};
use std::num::NonZeroU32;
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::Path;

use anyhow::{Context, ensure};
use tempfile::NamedTempFile;

use crate::access::{Hash, Users};
use crate::config::TextFile;

pub fn run(path: &Path, user: &str, iterations: NonZeroU32, output: &mut impl Write) -> anyhow::Result<()> {
    ensure!(
        !user.is_empty() && user == user.trim() && !user.starts_with('#') && !user.contains(is_separator),
        "{user:?} cannot be a user: a name has no colon, control character, leading # or space at either end"
    );
    let entry = format!("{user}:{}", Hash::encode(read_password()?.as_bytes(), iterations)?);
    let change = set_entry(path, user, &entry)?;
    Ok(writeln!(output, "{change} user {user:?}; a running broker needs SIGHUP to see it")?)
}

fn is_separator(character: char) -> bool {
    character == ':' || character.is_control()
}

fn read_password() -> anyhow::Result<String> {
    let password = if io::stdin().is_terminal() {
        let password = rpassword::prompt_password("Password: ")?;
        ensure!(password == rpassword::prompt_password("Again: ")?, "the two passwords differ");
        password
    } else {
        io::stdin().lines().next().transpose().context("reading the password")?.unwrap_or_default()
    };
    ensure!(!password.is_empty(), "the password is empty");
    Ok(password)
}

/// Says whether the user was "added" or "changed".
fn set_entry(path: &Path, user: &str, entry: &str) -> anyhow::Result<&'static str> {
    let named = || path.display().to_string();
    // Through a symbolic link, it is the target that must be replaced.
    let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path)).with_context(named)?;
    let directory = target.parent().with_context(|| format!("{} is not a file", named()))?;
    // Two runs at once would otherwise lose one's change.
    let _lock = fs::File::open(directory).and_then(|lock| lock.lock().map(|()| lock)).with_context(named)?;

    let old = fs::metadata(&target).ok();
    let file = if old.is_some() { TextFile::read(path)? } else { TextFile::decode(path, b"") };
    let mut lines: Vec<_> = file.text().lines().collect();
    let number = Users::parse(&file)?.line_of(user);
    match number {
        Some(number) => lines[number - 1] = entry,
        None => lines.push(entry),
    }
    replace(directory, &target, old, &(lines.join("\n") + "\n")).with_context(named)?;
    Ok(if number.is_some() { "changed" } else { "added" })
}

/// A reload sees the old file or the new, never half of one. A new file is its owner's alone.
fn replace(directory: &Path, target: &Path, old: Option<fs::Metadata>, text: &str) -> io::Result<()> {
    let mut new = NamedTempFile::new_in(directory)?;
    if let Some(old) = old {
        fchown(&new, Some(old.uid()), Some(old.gid()))?;
        new.as_file().set_permissions(old.permissions())?;
    }
    new.write_all(text.as_bytes())?;
    new.as_file().sync_all()?;
    new.persist(target)?;
    Ok(())
}
