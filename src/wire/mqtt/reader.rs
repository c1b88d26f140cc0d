//! The data types of section 1.5 of MQTT 5, read with every bound checked.

use super::Fault;

/// The bytes that are still to be read.
#[derive(Debug, Clone, Copy)]
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub fn take(&mut self, len: usize) -> Result<&'a [u8], Fault> {
        self.0.split_off(..len).ok_or_else(cut_short)
    }

    #[inline]
    pub fn byte(&mut self) -> Result<u8, Fault> {
        self.array().map(u8::from_be_bytes)
    }

    #[inline]
    pub fn two_bytes(&mut self) -> Result<u16, Fault> {
        self.array().map(u16::from_be_bytes)
    }

    pub fn four_bytes(&mut self) -> Result<u32, Fault> {
        self.array().map(u32::from_be_bytes)
    }

    #[inline]
    pub fn variable(&mut self) -> Result<u32, Fault> {
        self.variable_if_whole()?.ok_or_else(cut_short)
    }

    /// A Variable Byte Integer, or `None` if the bytes end inside it.
    #[inline(always)]
    pub fn variable_if_whole(&mut self) -> Result<Option<u32>, Fault> {
        let mut value = 0;
        for shift in [0, 7, 14, 21] {
            let Some(&byte) = self.0.split_off_first() else { return Ok(None) };
            value |= u32::from(byte & 0x7F) << shift;
            if byte == 0 && shift > 0 {
                return Err(Fault::malformed("a length is not in its shortest form")); // [MQTT-1.5.5-1]
            }
            if byte < 0x80 {
                return Ok(Some(value));
            }
        }
        Err(Fault::malformed("a length is longer than four bytes"))
    }

    #[inline]
    pub fn binary(&mut self) -> Result<&'a [u8], Fault> {
        let len = self.two_bytes()?;
        self.take(len.into())
    }

    #[inline]
    pub fn text(&mut self) -> Result<&'a str, Fault> {
        text(self.binary()?)
    }

    #[inline]
    pub fn packet_id(&mut self) -> Result<u16, Fault> {
        match self.two_bytes()? {
            0 => Err(Fault::malformed("the packet identifier is 0")), // [MQTT-2.2.1-3]
            id => Ok(id),
        }
    }

    pub fn finish(self) -> Result<(), Fault> {
        if self.is_empty() { Ok(()) } else { Err(Fault::malformed("bytes follow the last field")) }
    }

    #[inline]
    fn array<const N: usize>(&mut self) -> Result<[u8; N], Fault> {
        let (array, rest) = self.0.split_first_chunk().ok_or_else(cut_short)?;
        self.0 = rest;
        Ok(*array)
    }
}

/// [MQTT-1.5.4-1] and [MQTT-1.5.4-2].
#[inline]
pub fn text(bytes: &[u8]) -> Result<&str, Fault> {
    if bytes.iter().fold(false, |found, &byte| found | (byte == 0)) {
        return Err(Fault::malformed("a string holds U+0000"));
    }
    str::from_utf8(bytes).map_err(|_| Fault::malformed("a string is not UTF-8"))
}

fn cut_short() -> Fault {
    Fault::malformed("it ends inside a field")
}
