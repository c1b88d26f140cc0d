//! Strips a client's WebSocket framing in place, wherever the reads happen to split it.

use std::io::{self, Cursor};

use arrayvec::ArrayVec;
use tokio_tungstenite::tungstenite::protocol::frame::FrameHeader;
use tokio_tungstenite::tungstenite::protocol::frame::coding::{Control, Data, OpCode};

pub const MAX_HEADER: usize = 14;
const MAX_CONTROL_PAYLOAD: u64 = 125;

#[derive(Default)]
pub struct Deframer {
    /// The start of a header that a read cut short.
    header: ArrayVec<u8, MAX_HEADER>,
    frame: Option<Frame>,
    /// The last data frame was not the final one of its message.
    is_fragmented: bool,
    /// The payload so far of the control frame being read.
    control: Vec<u8>,
    ping: Option<Vec<u8>>,
}

/// A frame whose payload is still arriving.
struct Frame {
    opcode: OpCode,
    remaining: u64,
    /// Turned so that its first byte masks the next one to come.
    mask: [u8; 4],
}

impl Deframer {
    /// Moves the payload in `bytes` to their front. Returns its length, and whether more may follow
    /// it: false after a Close frame.
    pub fn unwrap(&mut self, bytes: &mut [u8]) -> (usize, io::Result<bool>) {
        let (mut read, mut kept) = (0, 0);
        loop {
            let mut frame = match self.frame.take() {
                Some(frame) => frame,
                None => match self.open_frame(&bytes[read..]) {
                    Ok(Some((frame, used))) => {
                        read += used;
                        frame
                    }
                    waiting => return (kept, waiting.map(|_| true)),
                },
            };
            let length = frame.remaining.min((bytes.len() - read) as u64) as usize;
            let payload = read..read + length;
            read = payload.end;
            frame.unmask(&mut bytes[payload.clone()]);
            if let OpCode::Data(_) = frame.opcode {
                bytes.copy_within(payload, kept);
                kept += length;
            } else {
                self.control.extend_from_slice(&bytes[payload]);
            }
            match frame.opcode {
                _ if frame.remaining > 0 => {
                    self.frame = Some(frame);
                    return (kept, Ok(true));
                }
                OpCode::Data(_) => {}
                OpCode::Control(Control::Close) => return (kept, Ok(false)),
                OpCode::Control(Control::Ping) => self.ping = Some(std::mem::take(&mut self.control)),
                OpCode::Control(_) => self.control = Vec::new(),
            }
        }
    }

    /// The payload of the latest ping, which is the only one that needs an answer [RFC 6455 5.5.3].
    pub fn take_ping(&mut self) -> Option<Vec<u8>> {
        self.ping.take()
    }

    /// The next frame, and how many of `bytes` its header took; or `None` if it needs more than all.
    fn open_frame(&mut self, bytes: &[u8]) -> io::Result<Option<(Frame, usize)>> {
        let held = self.header.len();
        let fresh = &bytes[..bytes.len().min(MAX_HEADER - held)];
        self.header.try_extend_from_slice(fresh).expect("cut to fit");
        let mut cursor = Cursor::new(self.header.as_slice());
        let Some((header, length)) = FrameHeader::parse(&mut cursor).map_err(io::Error::other)? else {
            return Ok(None);
        };
        let used = cursor.position() as usize - held;
        self.header.clear();
        let frame =
            self.admit(&header, length).map_err(|fault| io::Error::new(io::ErrorKind::InvalidData, fault))?;
        Ok(Some((frame, used)))
    }

    /// The rules of RFC 6455 section 5, and [MQTT-6.0.0-1].
    fn admit(&mut self, header: &FrameHeader, length: u64) -> Result<Frame, &'static str> {
        let mask = header.mask.ok_or("a WebSocket frame is not masked")?;
        if header.rsv1 || header.rsv2 || header.rsv3 {
            return Err("a WebSocket frame has a reserved bit set");
        }
        match (header.opcode, self.is_fragmented) {
            (OpCode::Data(Data::Binary), false) | (OpCode::Data(Data::Continue), true) => {
                self.is_fragmented = !header.is_final;
            }
            (OpCode::Data(Data::Text), _) => return Err("MQTT needs binary WebSocket frames, not text"),
            (OpCode::Data(_), _) => return Err("WebSocket fragments are out of order"),
            (OpCode::Control(_), _) if header.is_final && length <= MAX_CONTROL_PAYLOAD => {}
            (OpCode::Control(_), _) => return Err("a WebSocket control frame is fragmented or too long"),
        }
        Ok(Frame { opcode: header.opcode, remaining: length, mask })
    }
}

impl Frame {
    /// Takes the next part of the payload.
    fn unmask(&mut self, payload: &mut [u8]) {
        self.remaining -= payload.len() as u64;
        let mask = u32::from_ne_bytes(self.mask);
        let (words, tail) = payload.as_chunks_mut::<4>();
        for word in words {
            *word = (u32::from_ne_bytes(*word) ^ mask).to_ne_bytes();
        }
        tail.iter_mut().zip(self.mask).for_each(|(byte, mask)| *byte ^= mask);
        self.mask.rotate_left(tail.len());
    }
}
