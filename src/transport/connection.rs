//! The loop that joins a stream to a protocol. There is one task for each connection.

use std::{
    future::poll_fn,
    io::{self, IoSlice},
    mem,
    pin::{Pin, pin},
    task::{Context, Poll, ready},
    time::Duration,
};

use smallvec::SmallVec;
use tokio::{
    task::yield_now,
    time::{Instant, Sleep, sleep_until},
};

use super::{
    coalescing,
    input::{Heard, Input},
    stream::Stream,
    workers::Home,
};
use crate::{
    broker::{Seat, Sending},
    protocol::{Ending, Intake, Patience, Protocol},
};

/// How long an ended connection has to take its last bytes.
const LINGER: Duration = Duration::from_secs(2);
/// Then other connections get their turn.
const PORTIONS_A_TURN: usize = 4;
/// How long a growing stream may be held back, to go out in one write.
const GATHER_TIME: Duration = Duration::from_micros(200);

struct Connection<S, P> {
    stream: S,
    protocol: P,
    input: Input,
    sending: Sending,
    /// When the client was last heard, or when it connected if it is not admitted yet.
    heard: Instant,
    gathering_since: Option<Instant>,
    output: Output,
    home: Home,
    seat: Seat,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Output {
    Flushed,
    Unflushed,
    /// Reading goes on, since the client's last messages may still be in the socket.
    Broken,
}

/// Why a turn did not end in a wait.
enum Turn {
    MoreToDo,
    Move,
}

/// Serves a connection, whose socket the lead thread has accepted, in a task of its own.
pub fn spawn(stream: impl Stream, protocol: impl Protocol, seat: Seat) {
    let (input, sending) = Default::default();
    let connection = Connection {
        stream,
        protocol,
        input,
        sending,
        heard: Instant::now(),
        gathering_since: None,
        output: Output::Flushed,
        home: Home::Lead,
        seat,
    };
    connection.launch();
}

impl<S: Stream, P: Protocol> Connection<S, P> {
    /// Starts a task for it where connections belong at present.
    fn launch(mut self) {
        let home = Home::now();
        if mem::replace(&mut self.home, home) != home {
            // Out of file descriptors, it is woken from the other runtime, which is only slower.
            let _ = self.stream.hand_to(home.runtime());
        }
        // A block and not an async fn, which would hold a second copy of its arguments.
        home.runtime().spawn(async move {
            let mut timer = pin!(sleep_until(self.heard));
            let is_expelled = loop {
                match poll_fn(|cx| self.poll_turn(cx, timer.as_mut())).await {
                    Ok(Turn::MoreToDo) => {}
                    Ok(Turn::Move) => return self.launch(),
                    Err(ending) => {
                        let is_expelled = matches!(ending, Ending::Fault(_));
                        self.protocol.handle_end(ending, &mut self.sending);
                        break is_expelled;
                    }
                }
                yield_now().await;
            };
            timer.as_mut().reset(Instant::now() + LINGER);
            poll_fn(|cx| {
                if self.poll_close(cx, is_expelled).is_ready() {
                    Poll::Ready(())
                } else {
                    timer.as_mut().poll(cx)
                }
            })
            .await;
            self.protocol.handle_unsent(self.sending.messages());
        });
    }

    /// Reads, writes and keeps time.
    fn poll_turn(&mut self, cx: &mut Context<'_>, timer: Pin<&mut Sleep>) -> Poll<Result<Turn, Ending>> {
        if self.home != Home::now() {
            return Poll::Ready(Ok(Turn::Move));
        }
        let intake = self.protocol.intake();
        let heard = if intake == Intake::Open {
            self.input.feed(cx, &mut self.stream, &mut self.protocol)?
        } else {
            Heard::Nothing
        };
        if heard != Heard::Nothing {
            coalescing::note_read();
        }
        let has_more_output = self.write(cx)?;
        if self.output == Output::Broken && intake == Intake::Blocked {
            return Poll::Ready(Err(Ending::Closed));
        }
        let has_more_input =
            self.protocol.intake() == Intake::Open && (heard == Heard::Some || intake != Intake::Open);
        let was_heard = heard != Heard::Nothing || intake == Intake::Busy;
        let was_silent = self.poll_silence(cx, timer, was_heard).is_ready();
        if was_silent {
            self.protocol.handle_silence()?;
        }
        if has_more_input || has_more_output || was_silent {
            Poll::Ready(Ok(Turn::MoreToDo))
        } else {
            Poll::Pending
        }
    }

    /// Returns whether it stopped with more to write.
    fn write(&mut self, cx: &mut Context<'_>) -> Result<bool, Ending> {
        for _ in 0..PORTIONS_A_TURN {
            let before = self.sending.size();
            self.protocol.poll_output(cx, &mut self.sending)?;
            if self.gathers(before) {
                return Ok(true);
            }
            let has_nothing = self.sending.is_empty();
            if self.poll_send(cx).is_pending() || has_nothing || self.output == Output::Broken {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// A write costs far more than the bytes in it. So while a stream keeps growing, every publisher
    /// that is ready is read first. It never sleeps, and a lone message goes at once.
    fn gathers(&mut self, size_before: u32) -> bool {
        let sending = &self.sending;
        let gathers = sending.size() > size_before
            && sending.has_room()
            && match self.gathering_since {
                Some(since) => since.elapsed() < GATHER_TIME,
                None => size_before == 0 && sending.is_stream(),
            };
        if !gathers && self.gathering_since.is_some() && sending.is_thin() {
            coalescing::note_thin_write();
        }
        self.gathering_since = gathers.then(|| self.gathering_since.unwrap_or_else(Instant::now));
        gathers
    }

    /// Writes and flushes all of `sending`, unless the stream is broken.
    fn poll_send(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if self.output != Output::Broken {
            self.output =
                if ready!(self.poll_write_all(cx)).is_ok() { Output::Flushed } else { Output::Broken };
        }
        Poll::Ready(())
    }

    fn poll_write_all(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        while !self.sending.is_empty() {
            let stream = Pin::new(&mut self.stream);
            let written = match &self.sending.slices().collect::<SmallVec<[IoSlice<'_>; 32]>>()[..] {
                [only] => ready!(stream.poll_write(cx, only))?,
                slices => ready!(stream.poll_write_vectored(cx, slices))?,
            };
            self.output = Output::Unflushed;
            self.seat.count_delivered(self.sending.advance(written));
            if written == 0 && !self.sending.is_empty() {
                return Poll::Ready(Err(io::ErrorKind::WriteZero.into()));
            }
        }
        if self.output == Output::Unflushed {
            Pin::new(&mut self.stream).poll_flush(cx)
        } else {
            Poll::Ready(Ok(()))
        }
    }

    /// The timer is moved only when it fires too soon, not at every read.
    fn poll_silence(
        &mut self,
        cx: &mut Context<'_>,
        mut timer: Pin<&mut Sleep>,
        was_heard: bool,
    ) -> Poll<()> {
        let patience = match self.protocol.patience() {
            Patience::SinceOpening(patience) => patience,
            Patience::SinceLastInput(patience) => {
                if was_heard {
                    self.heard = Instant::now();
                }
                patience
            }
            Patience::Endless => return Poll::Pending,
        };
        let deadline = self.heard + patience;
        if deadline < timer.deadline() || (deadline > timer.deadline() && timer.deadline() <= self.heard) {
            timer.as_mut().reset(deadline);
        }
        while timer.as_mut().poll(cx).is_ready() {
            if timer.deadline() >= deadline {
                self.heard = Instant::now();
                return if self.protocol.intake() == Intake::Busy { Poll::Pending } else { Poll::Ready(()) };
            }
            timer.as_mut().reset(deadline);
        }
        Poll::Pending
    }

    /// Closing with input unread would reset the connection, and the client might never learn why.
    fn poll_close(&mut self, cx: &mut Context<'_>, is_expelled: bool) -> Poll<()> {
        let is_drained = !is_expelled || self.input.poll_discard(cx, &mut self.stream).is_ready();
        ready!(self.poll_send(cx));
        let is_broken =
            self.output == Output::Broken || ready!(Pin::new(&mut self.stream).poll_shutdown(cx)).is_err();
        if is_drained || is_broken { Poll::Ready(()) } else { Poll::Pending }
    }
}
