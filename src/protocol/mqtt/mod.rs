//! MQTT 3.1, 3.1.1 and 5: the course of a connection.

mod handshake;
mod inbound;
mod open;
mod receipts;
mod replies;

use std::{
    net::SocketAddr,
    task::{Context, Poll},
};

use self::{handshake::Handshake, open::Open, replies::send_directly};
use super::{Door, Ending, Intake, Patience, Protocol, Visitor};
use crate::{
    broker::{Named, Sending},
    wire::mqtt::{Code, Fault, encode::Reply},
};

pub struct Mqtt {
    address: SocketAddr,
    phase: Phase,
}

enum Phase {
    /// Until CONNACK. Boxed, to keep an open connection small.
    Opening(Box<Handshake>),
    Open(Open),
}

impl Protocol for Mqtt {
    fn new(door: &'static Door, visitor: Visitor) -> Self {
        Self { address: visitor.address, phase: Phase::Opening(Box::new(Handshake::new(door, visitor))) }
    }

    #[inline]
    fn intake(&self) -> Intake {
        match &self.phase {
            Phase::Opening(handshake) => handshake.intake(),
            Phase::Open(open) => open.intake(),
        }
    }

    fn handle_input(&mut self, input: &[u8]) -> Result<usize, Ending> {
        match &mut self.phase {
            Phase::Opening(handshake) => handshake.handle_input(input),
            Phase::Open(open) => inbound::handle(open, self.address, input),
        }
    }

    fn poll_output(&mut self, cx: &mut Context<'_>, sending: &mut Sending) -> Result<(), Ending> {
        match &mut self.phase {
            Phase::Opening(handshake) => {
                if let Poll::Ready(open) = handshake.poll(cx, sending)? {
                    self.phase = Phase::Open(open);
                }
                Ok(())
            }
            Phase::Open(open) => open.poll_output(cx, sending),
        }
    }

    #[inline]
    fn patience(&self) -> Patience {
        match &self.phase {
            Phase::Opening(handshake) => handshake.patience(),
            Phase::Open(open) => open.patience(),
        }
    }

    fn handle_silence(&mut self) -> Result<(), Ending> {
        let reason = match &self.phase {
            Phase::Opening(_) => "it sent no CONNECT within limits.connect_timeout".into(),
            Phase::Open(open) => {
                format!("it was silent for 1.5 times its keep-alive of {} s", open.keep_alive)
            }
        };
        Err(Fault::new(Code::KeepAliveTimeout, reason).into())
    }

    fn handle_end(&mut self, ending: Ending, sending: &mut Sending) {
        match &mut self.phase {
            Phase::Opening(handshake) => handshake.handle_end(ending, sending),
            Phase::Open(Open { client, dialect, .. }) => {
                let farewell =
                    if let Ending::Goodbye(farewell) = ending { farewell } else { Default::default() };
                client.leave(farewell, sending);
                tracing::info!(
                    "{} disconnected: {ending}",
                    Named(&client.identity().client_id, Some(self.address))
                );
                if let Ending::Fault(fault) = ending {
                    send_directly(Reply::Disconnect(fault), *dialect, sending);
                }
            }
        }
    }

    fn handle_unsent(&self, messages: usize) {
        if let Phase::Open(open) = &self.phase {
            open.client.lose_unsent(messages);
        }
    }
}
