//! Lays out text, some of it written by clients, for a terminal.

use std::io::{self, Write};

/// `text` with everything that could move the cursor, start a line or hide itself spelled out.
pub fn inert(text: &str) -> String {
    let mut shown = String::new();
    for character in text.chars() {
        match character {
            '"' | '\'' | '\\' => shown.push(character),
            _ => shown.extend(character.escape_debug()),
        }
    }
    shown
}

/// Writes aligned columns after a blank line, or nothing if there are no rows.
pub fn table<const N: usize>(
    output: &mut impl Write,
    headings: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> io::Result<()> {
    /// One long cell should not push every other row off the screen.
    const MAX_WIDTH: usize = 48;

    let rows = rows.into_iter().map(|row| row.map(|cell| inert(&cell)));
    let rows: Vec<_> = std::iter::once(headings.map(String::from)).chain(rows).collect();
    if rows.len() == 1 {
        return Ok(());
    }
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].chars().count().min(MAX_WIDTH)).max().unwrap_or(0)
    });
    writeln!(output)?;
    rows.iter().try_for_each(|row| {
        let line: String = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        writeln!(output, "{}", line.trim_end())
    })
}
