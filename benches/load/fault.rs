//! The ways in which a broker can fail a run.

use std::time::Duration;

/// How long a broker may stay silent while it owes something.
pub const PATIENCE: Duration = Duration::from_secs(5);

/// A failure, in the word that the table shows for it.
#[derive(Debug, Clone, Copy, thiserror::Error)]
pub enum Fault {
    #[error("lost messages")]
    Lost,
    #[error("repeated or reordered")]
    Reordered,
    #[error("stalled")]
    Stalled,
    #[error("disconnected")]
    Disconnected,
    #[error("failed")]
    Other,
}
