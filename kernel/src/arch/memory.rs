//! The regions that `link.ld` lays out, guard pages, and the kernel's heap.

use core::{
    alloc::{GlobalAlloc, Layout},
    ops::Range,
    ptr::{self, NonNull},
};

use talc::{DefaultBinning, base::Talc, source::Manual};
use x86_64::{VirtAddr, instructions::tlb, structures::paging::PageTableFlags};

use super::Shared;

pub const PAGE: usize = 4096;

unsafe extern "C" {
    static kernel_heap_start: u8;
    static stacks_start: u8;
    static user_heap_start: u8;
    static user_heap_end: u8;
    /// The first entry of one for each page of memory.
    static mut page_table: u64;
}

type Heap = Talc<Manual, DefaultBinning>;

#[global_allocator]
static KERNEL_HEAP: Shared<Heap> = Shared::new(|| Heap::new(Manual));

pub fn user_heap() -> Range<usize> {
    region(&raw const user_heap_start, &raw const user_heap_end)
}

pub(super) fn stacks() -> Range<usize> {
    region(&raw const stacks_start, &raw const user_heap_start)
}

pub(super) fn init() {
    let memory = region(&raw const kernel_heap_start, &raw const stacks_start);
    let start = ptr::with_exposed_provenance_mut(memory.start);
    // SAFETY: the region is mapped, and is the heap's alone.
    KERNEL_HEAP
        .with(|heap| unsafe { heap.claim(start, memory.len()) })
        .expect("room for the heap's own records");
}

/// Turns a page among the stacks into a guard, which faults when touched, or back.
pub(super) fn toggle_guard(page: usize) {
    assert!(stacks().contains(&page));
    // SAFETY: the table has an entry for every page, and none of this page's contents is in use.
    unsafe { *(&raw mut page_table).wrapping_add(page / PAGE) ^= PageTableFlags::PRESENT.bits() };
    tlb::flush(VirtAddr::new(page as u64));
}

fn region(start: *const u8, end: *const u8) -> Range<usize> {
    start.expose_provenance()..end.addr()
}

// SAFETY: `Heap` hands out blocks that fit the layout and do not overlap.
unsafe impl GlobalAlloc for Shared<Heap> {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller asks for at least a byte.
        self.with(|heap| unsafe { heap.allocate(layout) }).map_or(ptr::null_mut(), NonNull::as_ptr)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller had the block from `alloc`, with this layout.
        self.with(|heap| unsafe { heap.deallocate(block, layout) });
    }
}
