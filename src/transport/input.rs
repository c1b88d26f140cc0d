//! Reading. The buffer belongs to the thread, and a connection keeps only what it could not handle yet.

use std::{
    cell::RefCell,
    pin::Pin,
    task::{Context, Poll},
};

use tokio::io::{AsyncRead, ReadBuf};

use crate::protocol::{Ending, Intake, Protocol};

const BUFFER_SIZE: usize = 256 << 10;
/// Short packets take far longer for their size, so fewer bytes of them make a turn.
const TURN_OF_SHORT_PACKETS: usize = 64 << 10;
const SHORT_PACKET: usize = 1 << 10;

thread_local! {
    static BUFFER: RefCell<Box<[u8]>> = RefCell::new(vec![0; BUFFER_SIZE].into());
}

#[derive(Default)]
pub struct Input {
    /// Grows with the bytes that arrive, never with the length that a packet claims.
    tail: Vec<u8>,
    /// Whether the tail may hold whole packets, which the protocol had no time for.
    is_held_back: bool,
    /// Whether the last read that filled its turn stopped inside a long packet.
    has_long_packets: bool,
}

/// What a turn at reading found.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Heard {
    Nothing,
    All,
    /// There may be more, and nothing will wake the task for it.
    Some,
}

impl Input {
    /// Reads what has arrived, up to a turn's worth, and gives it to the protocol.
    pub fn feed(
        &mut self,
        cx: &mut Context<'_>,
        stream: &mut (impl AsyncRead + Unpin),
        protocol: &mut impl Protocol,
    ) -> Result<Heard, Ending> {
        if self.is_held_back {
            self.offer_tail(protocol)?;
            return Ok(Heard::Some);
        }
        BUFFER.with_borrow_mut(|buffer| {
            // A short tail is moved in front of what follows it; a long one is added to.
            let gap = if self.tail.len() <= BUFFER_SIZE / 2 { self.tail.len() } else { 0 };
            let end = if self.has_long_packets { BUFFER_SIZE } else { gap + TURN_OF_SHORT_PACKETS };
            let (len, stopped) = fill(cx, stream, &mut buffer[gap..end]);
            if len > 0 && gap == self.tail.len() {
                buffer[..gap].copy_from_slice(&self.tail);
                let input = &buffer[..gap + len];
                let taken = self.offer(input, protocol)?;
                self.tail = input[taken..].to_vec();
            } else if len > 0 {
                self.tail.extend_from_slice(&buffer[..len]);
                self.offer_tail(protocol)?;
            }
            if gap + len == end {
                self.has_long_packets = self.tail.len() > SHORT_PACKET;
            }
            match stopped {
                // The end of the stream is seen again once all before it is handled.
                _ if self.is_held_back => Ok(Heard::Some),
                Poll::Ready(result) => result.map(|()| Heard::Some),
                Poll::Pending => Ok(if len > 0 { Heard::All } else { Heard::Nothing }),
            }
        })
    }

    /// Reads and forgets, until the stream ends.
    pub fn poll_discard(&mut self, cx: &mut Context<'_>, stream: &mut (impl AsyncRead + Unpin)) -> Poll<()> {
        self.tail = Vec::new();
        BUFFER.with_borrow_mut(|buffer| {
            while std::task::ready!(fill(cx, stream, buffer).1).is_ok() {}
            Poll::Ready(())
        })
    }

    fn offer_tail(&mut self, protocol: &mut impl Protocol) -> Result<(), Ending> {
        let tail = std::mem::take(&mut self.tail);
        let taken = self.offer(&tail, protocol)?;
        self.tail = if taken == 0 { tail } else { tail[taken..].to_vec() };
        Ok(())
    }

    fn offer(&mut self, input: &[u8], protocol: &mut impl Protocol) -> Result<usize, Ending> {
        let mut taken = 0;
        self.is_held_back = false;
        while taken < input.len() {
            if protocol.intake() != Intake::Open {
                self.is_held_back = true;
                break;
            }
            match protocol.handle_input(&input[taken..])? {
                0 => {
                    self.is_held_back = protocol.intake() != Intake::Open;
                    break;
                }
                len => taken += len,
            }
        }
        Ok(taken)
    }
}

/// Returns how much it read, and whether it stopped at a full buffer, the end, or an empty socket.
/// After a short read tokio knows that the socket is empty, so finding that out costs no system call.
fn fill(
    cx: &mut Context<'_>,
    stream: &mut (impl AsyncRead + Unpin),
    buffer: &mut [u8],
) -> (usize, Poll<Result<(), Ending>>) {
    let mut buffer = ReadBuf::new(buffer);
    loop {
        let before = buffer.filled().len();
        let stopped = match Pin::new(&mut *stream).poll_read(cx, &mut buffer) {
            Poll::Ready(Ok(())) if buffer.filled().len() == before => Poll::Ready(Err(Ending::Closed)),
            Poll::Ready(Ok(())) if buffer.remaining() > 0 => continue,
            other => other.map_err(Ending::from),
        };
        return (buffer.filled().len(), stopped);
    }
}
