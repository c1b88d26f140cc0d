//! An MQTT 5 client that publishes each message again, with its Correlation Data, one level up. That is
//! a stage's answer, and on any other path a plain relay.

use anyhow::{Context, Result, ensure};

use super::{Client, Scratch, mqtt};
use crate::fault::Fault;

impl Client {
    /// Waits for `count` QoS 0 messages, and sends them back in one write.
    pub fn echo(&mut self, mut count: usize, scratch: &mut Scratch) -> Result<()> {
        while count > 0 {
            let read = self.link.receive(&mut scratch.0).context(Fault::Stalled)?;
            ensure!(read > 0, Fault::Disconnected);
            self.tail.extend(&scratch.0[..read]);
            let mut rest = &self.tail[..];
            while let Some(after) = mqtt::republish_one_level_up(rest, &mut self.replies) {
                (rest, count) = (after, count - 1);
            }
            self.tail.drain(..self.tail.len() - rest.len());
        }
        let sent = self.link.send(&self.replies);
        self.replies.clear();
        sent.context(Fault::Disconnected)
    }
}
