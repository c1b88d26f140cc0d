//! A connection after CONNACK: its state, and its output.

use std::{task::Context, time::Duration};

use bytes::BytesMut;
use compact_str::CompactString;
use hashbrown::HashMap;

use super::replies::Replies;
use crate::{
    broker::{Client, Pace, Sending},
    protocol::{Ending, Intake, Patience},
    wire::Dialect,
};

pub struct Open {
    pub client: Client,
    pub dialect: Dialect,
    pub keep_alive: u16,
    pub persistence: Persistence,
    pub replies: Replies,
    pub aliases: Aliases,
    pace: Pace,
}

/// The paths that the client's topic aliases stand for.
pub type Aliases = Option<Box<HashMap<u32, CompactString>>>;

/// Whether CONNECT gave the session an expiry.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Persistence {
    None,
    Asked,
}

impl Open {
    pub fn new(client: Client, dialect: Dialect, keep_alive: u16, persistence: Persistence) -> Self {
        Self {
            client,
            dialect,
            keep_alive,
            persistence,
            replies: Replies::default(),
            aliases: None,
            pace: Pace::KeepsUp,
        }
    }

    #[inline]
    pub fn intake(&self) -> Intake {
        match self.pace {
            Pace::IgnoresReplies => Intake::Blocked,
            Pace::KeepsUp if self.replies.is_backed_up(&self.client) => Intake::Busy,
            Pace::KeepsUp => Intake::Open,
        }
    }

    #[inline]
    pub fn patience(&self) -> Patience {
        match self.keep_alive {
            0 => Patience::Endless,
            seconds => Patience::SinceLastInput(Duration::from_millis(u64::from(seconds) * 1500)), // [MQTT-3.1.2-22]
        }
    }

    pub fn poll_output(&mut self, cx: &Context<'_>, sending: &mut Sending) -> Result<(), Ending> {
        let mut ready = BytesMut::new();
        let polled = self.replies.poll(self.client.store(), self.dialect, cx.waker(), &mut ready);
        self.client.reply(&ready);
        polled?;
        // Clients expect SUBACK before the retained messages.
        if sending.is_empty() && !self.replies.holds_suback() {
            self.client.replay();
        }
        self.pace = self.client.take_output(sending, cx.waker())?;
        Ok(())
    }
}
