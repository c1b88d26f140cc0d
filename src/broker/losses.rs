//! What one session or shared group has lost, and saying so without flooding the log.

use std::{
    fmt::Display,
    time::{Duration, Instant},
};

use super::services::Services;
use crate::metrics::Loss;

const LOG_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Losses(Option<Box<[Tally; Loss::ALL.len()]>>);

#[derive(Default, Clone, Copy)]
struct Tally {
    messages: usize,
    logged_at: Option<Instant>,
}

impl Losses {
    #[cold]
    pub fn record(&mut self, services: &Services, whose: impl Display, loss: Loss, messages: usize) {
        if messages == 0 {
            return;
        }
        services.counters.dropped(loss).add(messages);
        let tally = &mut self.0.get_or_insert_default()[loss as usize];
        tally.messages += messages;
        if tally.logged_at.is_none_or(|logged_at| logged_at.elapsed() >= LOG_INTERVAL) {
            tally.logged_at = Some(Instant::now());
            tracing::warn!("{whose} dropping messages: {} ({} so far)", loss.explanation(), tally.messages);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (Loss, usize)> {
        let tallies = self.0.iter().flat_map(|tallies| tallies.iter().map(|tally| tally.messages));
        Loss::ALL.into_iter().zip(tallies).filter(|(_, messages)| *messages > 0)
    }
}
