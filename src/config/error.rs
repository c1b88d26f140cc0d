//! A fault in something that the operator wrote, and where to find it.

use std::fmt::Display;
use std::path::Path;

/// Reads as one line: the place, then the problem.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{place}: {problem}")]
pub struct Error {
    place: String,
    problem: String,
}

impl Error {
    pub fn new(place: impl Display, problem: impl Display) -> Self {
        Self { place: place.to_string(), problem: problem.to_string() }
    }

    pub fn in_file(path: &Path, problem: impl Display) -> Self {
        Self::new(path.display(), problem)
    }

    /// Lines count from 1.
    pub fn on_line(path: &Path, line: usize, problem: impl Display) -> Self {
        Self::new(format_args!("{}:{line}", path.display()), problem)
    }
}
