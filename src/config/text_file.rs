//! Reads a text file as people really save it: with a byte-order mark, any line ending, stray spaces.

use std::fmt::Display;
use std::path::Path;

use super::Error;

pub(super) const NOT_UTF8: &str = "this is not UTF-8; save the file as UTF-8";

/// A file's text, with every line ending in `\n`.
pub struct TextFile<'a> {
    path: &'a Path,
    text: String,
}

/// A line that is neither blank nor a comment.
pub struct Line<'a> {
    /// Without the space around it.
    pub text: &'a str,
    /// Counted from 1.
    pub number: usize,
    path: &'a Path,
}

impl<'a> TextFile<'a> {
    pub fn read(path: &'a Path) -> Result<Self, Error> {
        let bytes = std::fs::read(path).map_err(|error| Error::in_file(path, error))?;
        Ok(Self::decode(path, &bytes))
    }

    /// Bytes that are not text become U+FFFD, so that they do no harm in a comment.
    pub fn decode(path: &'a Path, bytes: &[u8]) -> Self {
        let (text, ..) = encoding_rs::UTF_8.decode(bytes);
        Self { path, text: text.replace("\r\n", "\n").replace('\r', "\n") }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The text with no space around any line, as readers of PEM want it.
    pub fn trimmed_lines(&self) -> String {
        self.text().lines().flat_map(|line| [line.trim(), "\n"]).collect()
    }

    /// The lines that say something. One that lost a character in decoding is an error.
    pub fn lines(&self) -> impl Iterator<Item = Result<Line<'_>, Error>> {
        (self.text.lines().zip(1..))
            .map(|(text, number)| Line { text: text.trim(), number, path: self.path })
            .filter(|line| !line.text.is_empty() && !line.text.starts_with('#'))
            .map(|line| if is_garbled(line.text) { Err(line.error(NOT_UTF8)) } else { Ok(line) })
    }
}

impl Line<'_> {
    pub fn error(&self, problem: impl Display) -> Error {
        Error::on_line(self.path, self.number, problem)
    }
}

pub(super) fn is_garbled(text: &str) -> bool {
    text.contains([char::REPLACEMENT_CHARACTER, '\0'])
}
