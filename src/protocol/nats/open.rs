//! A connection that has a session: its state, its output, and its pings.

use std::{task::Context, time::Duration};

use super::options::Options;
use crate::{
    broker::{Client, Pace, Sending, SpentTaps},
    protocol::{Ending, Intake, Patience},
    wire::nats::{Violation, encode},
};

/// Seconds of silence before each PING, unless limits.max_keep_alive is less.
const PING_INTERVAL: u16 = 120;
const MAX_UNANSWERED_PINGS: u8 = 2;

pub struct Open {
    pub client: Client,
    pub options: Options,
    pub spent: SpentTaps,
    pub unanswered_pings: u8,
    /// Only the first refusal is logged, so that a client cannot flood the log.
    pub was_refused: bool,
    pace: Pace,
}

impl Open {
    pub fn new(client: Client, options: Options) -> Self {
        let spent = SpentTaps::default();
        Self { client, options, spent, unanswered_pings: 0, was_refused: false, pace: Pace::KeepsUp }
    }

    pub fn intake(&self) -> Intake {
        if self.pace == Pace::KeepsUp { Intake::Open } else { Intake::Blocked }
    }

    pub fn patience(&self) -> Patience {
        let cap = self.client.broker().limits().max_keep_alive;
        let seconds = if cap == 0 { PING_INTERVAL } else { cap.min(PING_INTERVAL) };
        Patience::SinceLastInput(Duration::from_secs(seconds.into()))
    }

    pub fn ping(&mut self) -> Result<(), Violation> {
        if self.unanswered_pings == MAX_UNANSWERED_PINGS {
            return Err(Violation::Stale);
        }
        self.unanswered_pings += 1;
        self.client.reply(encode::PING);
        Ok(())
    }

    pub fn poll_output(&mut self, cx: &Context<'_>, sending: &mut Sending) -> Result<(), Ending> {
        self.pace = self.client.take_output(sending, cx.waker())?;
        self.client.remove_spent_taps(&self.spent);
        Ok(())
    }
}
