//! The rules of each protocol, as state machines with no socket and no timer.

mod door;
mod ending;
pub mod mqtt;
pub mod nats;

use std::{task::Context, time::Duration};

pub use door::{Door, Visitor};
pub use ending::Ending;

use crate::broker::Sending;

/// One connection's protocol, as the connection loop drives it.
pub trait Protocol: Send + 'static {
    fn new(door: &'static Door, visitor: Visitor) -> Self;

    /// Whether to read from the client now.
    fn intake(&self) -> Intake;

    /// Handles whole packets from the start of `input`, and returns how many bytes they took. The
    /// rest is offered again, with whatever has arrived since.
    fn handle_input(&mut self, input: &[u8]) -> Result<usize, Ending>;

    /// Adds to `sending`. The task is woken when there is more to do.
    fn poll_output(&mut self, cx: &mut Context<'_>, sending: &mut Sending) -> Result<(), Ending>;

    /// How long the client may stay silent.
    fn patience(&self) -> Patience;

    /// The client has been silent for as long as it may.
    fn handle_silence(&mut self) -> Result<(), Ending>;

    /// The connection is ending. What the client should still hear goes to `sending`.
    fn handle_end(&mut self, ending: Ending, sending: &mut Sending);

    /// This many QoS 0 messages from `sending` were never written.
    fn handle_unsent(&self, messages: usize);
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Intake {
    Open,
    /// The broker is busy with what came so far, so silence is not the client's fault.
    Busy,
    /// The client must first read its replies.
    Blocked,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Patience {
    /// However much it sends meanwhile.
    SinceOpening(Duration),
    SinceLastInput(Duration),
    Endless,
}
