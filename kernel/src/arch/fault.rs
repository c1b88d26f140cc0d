//! Processor exceptions, each of which ends the machine.

use core::{arch::naked_asm, fmt};

use x86_64::registers::control::Cr2;

use super::{context, mask::SharedCell};

const PAGE_FAULT: u8 = 14;

pub(super) static HOOK: SharedCell<Option<fn(Fault) -> !>> = SharedCell::new(None);

/// Displays as what went wrong, and in which process.
pub struct Fault {
    vector: u8,
    instruction: usize,
    /// What a page fault touched.
    address: usize,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let overflowed = context::guarded_by(self.address).filter(|_| self.vector == PAGE_FAULT);
        write!(f, "panic in {}: ", context::describe(overflowed.unwrap_or_else(context::running)))?;
        match self.vector {
            _ if overflowed.is_some() => write!(f, "stack overflow"),
            0 => write!(f, "division by zero or overflow"),
            3 => write!(f, "breakpoint"),
            6 => write!(f, "invalid instruction"),
            13 => write!(f, "general protection fault"),
            PAGE_FAULT => write!(f, "page fault on address {:#x}", self.address),
            vector => write!(f, "exception {vector}"),
        }?;
        write!(f, " (instruction at {:#x})", self.instruction)
    }
}

#[unsafe(naked)]
pub(super) unsafe extern "C" fn entry<const VECTOR: u8>() {
    naked_asm!(
        // The frame is five words on an aligned stack, and an error code would be a sixth below them.
        // Setting this bit steps over the code if there is one.
        "or rsp, 8",
        "pop rsi",
        "mov edi, {vector}",
        "cld",
        "call {report}",
        vector = const VECTOR,
        report = sym report,
    )
}

extern "C" fn report(vector: u8, instruction: usize) -> ! {
    let hook = HOOK.get().expect("the hook is set before faults are routed");
    hook(Fault { vector, instruction, address: Cr2::read_raw() as usize })
}
