//! First-fit allocation of addresses, for `getmem` and for stacks.
//!
//! The list lies apart from the memory that it describes, so a program's overrun cannot damage it and a
//! bad `freemem` can be refused.

use alloc::collections::BTreeMap;
use core::ops::Range;

use crate::{Error, Result};

pub struct FreeList {
    region: Range<usize>,
    grain: usize,
    /// From the end of each hole to its start. No two holes touch.
    holes: BTreeMap<usize, usize>,
}

impl FreeList {
    /// Every block will be a multiple of `grain`, as `region` must be.
    pub fn new(region: Range<usize>, grain: usize) -> Self {
        Self { holes: BTreeMap::from([(region.end, region.start)]), region, grain }
    }

    pub fn take(&mut self, size: usize) -> Result<Range<usize>> {
        let size = self.round(size)?;
        let (&end, start) =
            self.holes.iter_mut().find(|(end, start)| **end - **start >= size).ok_or(Error::OutOfMemory)?;
        let block = *start..*start + size;
        *start = block.end;
        if block.end == end {
            self.holes.remove(&end);
        }
        Ok(block)
    }

    /// Refuses a block that is misaligned, outside the region, or free in any part.
    pub fn give_back(&mut self, start: usize, size: usize) -> Result {
        let end = start.checked_add(self.round(size)?).ok_or(Error::BadArgument)?;
        if !start.is_multiple_of(self.grain) || start < self.region.start || end > self.region.end {
            return Err(Error::BadArgument);
        }
        let merged_end = match self.holes.range(start + 1..).next() {
            Some((_, &next)) if next < end => return Err(Error::BadArgument),
            Some((&next_end, &next)) if next == end => next_end,
            _ => end,
        };
        let merged_start = self.holes.remove(&start).unwrap_or(start);
        self.holes.insert(merged_end, merged_start);
        Ok(())
    }

    fn round(&self, size: usize) -> Result<usize> {
        size.checked_next_multiple_of(self.grain).filter(|&size| size > 0).ok_or(Error::BadArgument)
    }
}
