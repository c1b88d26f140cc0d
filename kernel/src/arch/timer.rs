//! The clock, which interrupts every millisecond and is what preempts a process.

use core::{
    arch::naked_asm,
    sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed},
};

use pic8259::ChainedPics;
use x86_64::instructions::port::Port;

use super::{Shared, mask::SharedCell};

pub(super) const VECTOR: u8 = 32;

const PIT_COUNTER: u16 = 0x40;
const PIT_COMMAND: u16 = 0x43;
/// Counter 0, both bytes, as a rate generator.
const PIT_PERIODIC: u8 = 0x34;
/// The counter runs at 1.193 MHz.
const PIT_MILLISECOND: u16 = 1193;

static MILLISECONDS: AtomicU64 = AtomicU64::new(0);
#[unsafe(export_name = "clktime")]
static SECONDS: AtomicU32 = AtomicU32::new(0);
static HOOK: SharedCell<fn(u64)> = SharedCell::new(|_| ());
// SAFETY: the vectors from 32 on are not the processor's.
static PICS: Shared<ChainedPics> = Shared::new(|| unsafe { ChainedPics::new_contiguous(VECTOR) });

/// Milliseconds since boot.
pub fn now() -> u64 {
    MILLISECONDS.load(Relaxed)
}

pub(super) fn start(hook: fn(u64)) {
    HOOK.set(hook);
    // SAFETY: these are a PC's ports, and the only interrupt that is let through has an entry.
    PICS.with(|pics| unsafe {
        Port::new(PIT_COMMAND).write(PIT_PERIODIC);
        for byte in PIT_MILLISECOND.to_le_bytes() {
            Port::new(PIT_COUNTER).write(byte);
        }
        pics.initialize();
        pics.write_masks(!1, !0);
    });
}

/// Moves to the interrupted process's stack, where its registers can stay while others run.
#[unsafe(naked)]
pub(super) unsafe extern "C" fn entry() {
    naked_asm!(
        "push rax; push rcx",
        // Copy those two and the processor's five words to below the red zone.
        "mov rax, [rsp + 40]; sub rax, 128; and rax, -16; sub rax, 56",
        ".irp offset, 0, 8, 16, 24, 32, 40, 48",
        "mov rcx, [rsp + \\offset]; mov [rax + \\offset], rcx",
        ".endr",
        "mov rsp, rax",
        "push rdx; push rsi; push rdi; push r8; push r9; push r10; push r11",
        "sub rsp, 512; fxsave64 [rsp]",
        // A function expects an empty x87 stack and string instructions that count up.
        "fninit; cld",
        "call {tick}",
        "fxrstor64 [rsp]; add rsp, 512",
        "pop r11; pop r10; pop r9; pop r8; pop rdi; pop rsi; pop rdx; pop rcx; pop rax",
        "iretq",
        tick = sym tick,
    )
}

extern "C" fn tick() {
    let now = MILLISECONDS.fetch_add(1, Relaxed) + 1;
    SECONDS.store((now / 1000) as u32, Relaxed);
    // SAFETY: this is the interrupt being served. The hook may not return for long, so it comes after.
    PICS.with(|pics| unsafe { pics.notify_end_of_interrupt(VECTOR) });
    HOOK.get()(now);
}
