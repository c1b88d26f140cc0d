//! Strict typing over the config crate's values. Its own conversions take `1.6` and `true` for
//! integers and pass over unknown keys; these refuse both, and name the key and where it was set.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::net::SocketAddr;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use config::{Value, ValueKind};

use super::Error;
use super::text_file::{NOT_UTF8, is_garbled};

/// One value, of a type still to be checked.
pub struct Setting<'a> {
    key: String,
    value: Value,
    file: &'a Path,
}

/// A table whose keys are taken out as they are understood.
pub struct Section<'a> {
    key: String,
    settings: BTreeMap<String, Setting<'a>>,
    known: Vec<&'static str>,
    file: &'a Path,
}

impl<'a> Setting<'a> {
    /// Everything that was set, in `file` or in the environment.
    pub fn root(value: Value, file: &'a Path) -> Self {
        Self { key: String::new(), value, file }
    }

    pub fn error(&self, problem: impl Display) -> Error {
        if self.is_from_environment() {
            Error::new(format_args!("TOPIC16_{}", self.key.replace('.', "__").to_uppercase()), problem)
        } else {
            Error::in_file(self.file, format_args!("{}: {problem}", self.key))
        }
    }

    pub fn expected(&self, what: impl Display) -> Error {
        let found = match &self.value.kind {
            ValueKind::String(text) => format!("{text:?}"),
            ValueKind::Float(number) => format!("{number:?}"),
            ValueKind::Table(_) => "a table".into(),
            ValueKind::Array(_) => "a list".into(),
            other => other.to_string(),
        };
        self.error(format_args!("expected {what}, found {found}"))
    }

    pub fn text(&self) -> Result<&str, Error> {
        match &self.value.kind {
            ValueKind::String(text) if is_garbled(text) => Err(self.error(NOT_UTF8)),
            ValueKind::String(text) if !text.is_empty() => Ok(text),
            _ => Err(self.expected("some text in quotes")),
        }
    }

    /// A path in the file is relative to the file; one in a variable, to the working directory.
    pub fn path(self) -> Result<PathBuf, Error> {
        let base = self.file.parent().filter(|_| !self.is_from_environment());
        Ok(base.unwrap_or(Path::new("")).join(self.text()?))
    }

    pub fn address(self) -> Result<SocketAddr, Error> {
        let address = self.text().ok().and_then(|text| text.parse().ok());
        address.ok_or_else(|| self.expected(r#"an IP address and port such as "127.0.0.1:1883""#))
    }

    pub fn flag(self) -> Result<bool, Error> {
        let flag = match &self.value.kind {
            ValueKind::Boolean(flag) => Some(*flag),
            ValueKind::String(text) if self.is_from_environment() => text.parse().ok(),
            _ => None,
        };
        flag.ok_or_else(|| self.expected("true or false"))
    }

    pub fn number<T>(&self, range: RangeInclusive<T>) -> Result<T, Error>
    where
        T: TryFrom<i64> + PartialOrd + Display,
    {
        let number = match &self.value.kind {
            ValueKind::I64(number) => Some(*number),
            ValueKind::String(text) if self.is_from_environment() => text.parse().ok(),
            _ => None,
        };
        (number.and_then(|number| T::try_from(number).ok()).filter(|number| range.contains(number)))
            .ok_or_else(|| self.expected(format!("a whole number from {} to {}", range.start(), range.end())))
    }

    pub fn size(&self, range: RangeInclusive<ByteSize>) -> Result<usize, Error> {
        let size = match &self.value.kind {
            ValueKind::I64(bytes) => u64::try_from(*bytes).ok().map(ByteSize),
            ValueKind::String(text) => text.parse().ok(),
            _ => None,
        };
        let size = size.filter(|size| range.contains(size)).ok_or_else(|| {
            self.expected(format!(r#"a size such as "16MiB", from {} to {}"#, range.start(), range.end()))
        })?;
        Ok(usize::try_from(size.as_u64()).unwrap_or(usize::MAX))
    }

    /// The items of a list, numbered from 1.
    pub fn list(self) -> Result<Vec<Self>, Error> {
        let ValueKind::Array(values) = self.value.kind else {
            return Err(self.expected(format_args!("[[{}]] in double brackets", self.key)));
        };
        let item = |(value, number)| Self { key: format!("{}[{number}]", self.key), value, file: self.file };
        Ok(values.into_iter().zip(1_usize..).map(item).collect())
    }

    /// A list, which a variable writes with commas.
    pub fn list_or_commas(mut self) -> Result<Vec<Self>, Error> {
        if let (ValueKind::String(text), Some(origin)) = (&self.value.kind, self.value.origin()) {
            let items = text.split(',').map(|item| Value::new(Some(&origin.into()), item.trim()));
            self.value.kind = ValueKind::Array(items.collect());
        }
        self.list()
    }

    /// Reads a table with `read`, and refuses any key that it did not ask for.
    pub fn section<T>(self, read: impl FnOnce(&mut Section<'a>) -> Result<T, Error>) -> Result<T, Error> {
        let (key, file) = (self.key.clone(), self.file);
        let mut section = Section { key, settings: self.entries()?, known: Vec::new(), file };
        let outcome = read(&mut section)?;
        section.refuse_unknown()?;
        Ok(outcome)
    }

    /// A table whose keys are the operator's own names.
    pub fn entries(self) -> Result<BTreeMap<String, Self>, Error> {
        let ValueKind::Table(table) = self.value.kind else { return Err(self.expected("a table")) };
        let entry = |(name, value): (String, Value)| {
            let setting = Self { key: join(&self.key, &name), value, file: self.file };
            if is_garbled(&name) { Err(setting.error(NOT_UTF8)) } else { Ok((name, setting)) }
        };
        table.into_iter().map(entry).collect()
    }

    /// The file is handed to the config crate as text, so only variables have an origin.
    fn is_from_environment(&self) -> bool {
        self.value.origin().is_some()
    }
}

impl<'a> Section<'a> {
    /// Reads `key` with `read`, if it is set.
    pub fn get<T>(
        &mut self,
        key: &'static str,
        read: impl FnOnce(Setting<'a>) -> Result<T, Error>,
    ) -> Result<Option<T>, Error> {
        self.known.push(key);
        self.settings.remove(key).map(read).transpose()
    }

    /// Insists on a value from [`Self::get`]. Call it last: a mistyped key is the likelier fault.
    pub fn require<T>(&self, key: &str, value: Option<T>) -> Result<T, Error> {
        self.refuse_unknown()?;
        value.ok_or_else(|| Error::in_file(self.file, format_args!("{} is missing", join(&self.key, key))))
    }

    fn refuse_unknown(&self) -> Result<(), Error> {
        let Some((name, setting)) = self.settings.first_key_value() else { return Ok(()) };
        let closest = self.known.iter().min_by_key(|known| strsim::damerau_levenshtein(known, name));
        Err(match closest.filter(|known| strsim::damerau_levenshtein(known, name) <= 2) {
            Some(known) => setting.error(format_args!("unknown key; did you mean {known}?")),
            None => setting.error(format_args!("unknown key; the keys here are {}", self.known.join(", "))),
        })
    }
}

fn join(table: &str, name: &str) -> String {
    let dot = if table.is_empty() { "" } else { "." };
    let is_bare = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    if is_bare { format!("{table}{dot}{name}") } else { format!("{table}{dot}{name:?}") }
}
