//! The core NATS client protocol: the course of a connection.

mod greeting;
mod handshake;
mod inbound;
mod open;
mod options;

use std::{
    net::SocketAddr,
    task::{Context, Poll},
};

pub use self::greeting::{greeting, no_room};
use self::{handshake::Handshake, open::Open};
use super::{Door, Ending, Intake, Patience, Protocol, Visitor};
use crate::{
    broker::{Farewell, Named, Sending},
    wire::{
        mqtt::{Code, Fault},
        nats::{Violation, encode},
    },
};

/// A connection that has been sent the [`greeting`].
pub struct Nats {
    address: SocketAddr,
    phase: Phase,
    /// The `-ERR` with which it closes.
    last_words: Option<&'static str>,
}

enum Phase {
    Opening(Box<Handshake>),
    Open(Open),
}

/// Why a connection cannot go on.
#[derive(Debug, thiserror::Error)]
enum Stop {
    #[error(transparent)]
    Violation(#[from] Violation),
    #[error(transparent)]
    Ending(#[from] Ending),
}

impl Protocol for Nats {
    fn new(door: &'static Door, visitor: Visitor) -> Self {
        let address = visitor.address;
        Self { address, phase: Phase::Opening(Box::new(Handshake::new(door, visitor))), last_words: None }
    }

    fn intake(&self) -> Intake {
        match &self.phase {
            Phase::Opening(handshake) => handshake.intake(),
            Phase::Open(open) => open.intake(),
        }
    }

    fn handle_input(&mut self, input: &[u8]) -> Result<usize, Ending> {
        let handled = match &mut self.phase {
            Phase::Opening(handshake) => handshake.handle_input(input).map_err(Stop::from),
            Phase::Open(open) => inbound::handle(open, self.address, input),
        };
        handled.map_err(|stop| self.stop(stop))
    }

    fn poll_output(&mut self, cx: &mut Context<'_>, sending: &mut Sending) -> Result<(), Ending> {
        if let Phase::Opening(handshake) = &mut self.phase
            && let Poll::Ready(admitted) = handshake.poll(cx)
        {
            self.phase = Phase::Open(admitted.map_err(|stop| self.stop(stop))?);
        }
        if let Phase::Open(open) = &mut self.phase { open.poll_output(cx, sending) } else { Ok(()) }
    }

    fn patience(&self) -> Patience {
        match &self.phase {
            Phase::Opening(handshake) => handshake.patience(),
            Phase::Open(open) => open.patience(),
        }
    }

    fn handle_silence(&mut self) -> Result<(), Ending> {
        let pinged =
            if let Phase::Open(open) = &mut self.phase { open.ping() } else { Err(Violation::NoConnect) };
        pinged.map_err(|violation| self.stop(violation.into()))
    }

    fn handle_end(&mut self, ending: Ending, sending: &mut Sending) {
        match &self.phase {
            Phase::Opening(handshake) => handshake.door.refuse(self.address, &ending),
            Phase::Open(Open { client, .. }) => {
                client.leave(Farewell::default(), sending);
                let named = Named(&client.identity().client_id, Some(self.address));
                tracing::info!("{named} disconnected: {ending}");
            }
        }
        let last_words = match ending {
            Ending::Fault(Fault { code: Code::NotAuthorized, .. }) => Some("Authorization Violation"),
            Ending::Fault(Fault { code: Code::QuotaExceeded, .. }) => Some("Slow Consumer"),
            _ => self.last_words,
        };
        if let Some(text) = last_words {
            sending.push(&encode::error(text));
        }
    }

    fn handle_unsent(&self, messages: usize) {
        if let Phase::Open(Open { client, .. }) = &self.phase {
            client.lose_unsent(messages);
        }
    }
}

impl Nats {
    #[cold]
    fn stop(&mut self, stop: Stop) -> Ending {
        match stop {
            Stop::Ending(ending) => ending,
            Stop::Violation(violation) => {
                self.last_words = violation.answer();
                Fault::new(Code::ProtocolError, violation.to_string()).into()
            }
        }
    }
}
