//! Input as a file that the broker is told to read.

use std::{fs, path::PathBuf, sync::LazyLock};

use tempfile::TempDir;
use topic16::internals::{Config, Error, Source};

static DIRECTORY: LazyLock<TempDir> = LazyLock::new(|| TempDir::new().unwrap());

pub fn write(name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
    let path = DIRECTORY.path().join(name);
    // Overwriting would make some file systems go to the disk.
    let _ = fs::remove_file(&path);
    fs::write(&path, contents).unwrap();
    path
}

pub fn configuration(toml: &str) -> Result<Config, Error> {
    let (file, data_dir) = (write("topic16.toml", toml), DIRECTORY.path().join("data"));
    Source { file: Some(file), data_dir: Some(data_dir), ..Source::default() }.load()
}

/// The text, if the bytes are UTF-8 in which no character stands for the encoding or for damage.
pub fn plain_text(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(bytes).ok().filter(|text| !text.contains(['\0', '\u{FEFF}', '\u{FFFD}']))
}

/// The lines that are neither blank nor a comment.
pub fn statements(text: &str) -> impl Iterator<Item = &str> {
    text.split(['\r', '\n']).map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'))
}

/// The text as Notepad saves it: in UTF-16 behind a byte-order mark, with CRLF.
pub fn as_from_notepad(text: &str) -> Vec<u8> {
    let text = format!("\u{FEFF}{}", text.replace("\r\n", "\n").replace(['\r', '\n'], " \r\n"));
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}
