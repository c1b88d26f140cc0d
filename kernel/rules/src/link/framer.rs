//! Cuts the broker's byte stream into packets, in bounded memory.

use alloc::vec::Vec;

use mqtt_proto::v5::{ErrorV5, Header, Packet, PacketType};

/// Room for the longest path that MQTT allows, with properties and a number.
const LARGEST_PACKET: usize = 128 * 1024;

#[derive(Default)]
pub(super) struct Framer {
    bytes: Vec<u8>,
    /// How much of `bytes` has been used.
    read: usize,
    /// How much of an oversized message has yet to arrive and be thrown away.
    skipping: usize,
}

#[expect(clippy::large_enum_variant, reason = "returned and used at once, never stored")]
pub(super) enum Frame {
    Packet(Packet),
    /// A PUBLISH that is too large, or that the codec refuses. Any client can cause one, so it must not
    /// break the link.
    UnreadableMessage,
}

pub(super) struct Malformed;

impl Framer {
    pub fn extend(&mut self, bytes: &[u8]) {
        let skipped = self.skipping.min(bytes.len());
        self.skipping -= skipped;
        self.bytes.drain(..self.read);
        self.read = 0;
        self.bytes.extend_from_slice(&bytes[skipped..]);
    }

    pub fn next(&mut self) -> Result<Option<Frame>, Malformed> {
        let unread = &self.bytes[self.read..];
        let header = match Header::decode(unread) {
            Ok(header) => header,
            Err(ErrorV5::Common(error)) if error.is_eof() => return Ok(None),
            Err(_) => return Err(Malformed),
        };
        // `Header::decode` fills in `total_len` wrongly.
        let length = mqtt_proto::total_len(header.remaining_len as usize).or(Err(Malformed))?;
        let packet = match unread.get(..length) {
            Some(whole) => Packet::decode(whole).ok().flatten(),
            None if length > LARGEST_PACKET => None,
            None => return Ok(None),
        };
        self.skipping = length.saturating_sub(unread.len());
        self.read += length - self.skipping;
        match packet {
            Some(packet) => Ok(Some(Frame::Packet(packet))),
            None if header.typ == PacketType::Publish => Ok(Some(Frame::UnreadableMessage)),
            None => Err(Malformed),
        }
    }
}
