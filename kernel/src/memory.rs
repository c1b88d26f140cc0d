//! The programs' heap. It is apart from the kernel's, which a program therefore cannot use up this way.

use core::ptr;

use xinu_rules::{FreeList, Result};

use crate::arch::{Shared, memory};

/// The alignment of the widest C type.
const GRAIN: usize = 16;

static HEAP: Shared<FreeList> = Shared::new(|| FreeList::new(memory::user_heap(), GRAIN));

pub fn getmem(size: usize) -> Result<*mut u8> {
    HEAP.with(|heap| heap.take(size)).map(|block| ptr::with_exposed_provenance_mut(block.start))
}

pub fn freemem(block: *mut u8, size: usize) -> Result {
    HEAP.with(|heap| heap.give_back(block.addr(), size))
}
