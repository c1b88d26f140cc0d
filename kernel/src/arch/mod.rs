//! The machine: QEMU's x86-64 PC with one processor.

pub mod context;
mod fault;
mod interrupts;
mod mask;
pub mod memory;
pub mod nic;
pub mod serial;
pub mod timer;

use x86_64::instructions::{self, port::Port};

pub use fault::Fault;
pub use mask::{Masked, Shared};

core::arch::global_asm!(include_str!("boot.s"), options(att_syntax));

/// Where `tools/boot` puts QEMU's `isa-debug-exit` device.
const EXIT_PORT: u16 = 0xF4;

/// What the machine calls, with interrupts masked.
pub struct Hooks {
    /// Takes the milliseconds since boot. It runs on the interrupted process's stack, and may switch.
    pub tick: fn(u64),
    pub fault: fn(Fault) -> !,
}

/// QEMU exits with twice this plus one, which `tools/boot` tells from QEMU's own failures.
pub enum Exit {
    Success = 0x10,
    Failure = 0x11,
}

/// Sets up the heap, fault handling and the clock. Interrupts stay masked.
pub fn init(hooks: Hooks) {
    memory::init();
    fault::HOOK.set(Some(hooks.fault));
    interrupts::init();
    timer::start(hooks.tick);
}

/// Rests with interrupts unmasked until one has been handled.
pub fn await_interrupt() {
    instructions::interrupts::enable_and_hlt();
}

pub fn exit(exit: Exit) -> ! {
    let _masked = Masked::new();
    serial::flush();
    // SAFETY: the port ends the machine, and touches no memory.
    unsafe { Port::new(EXIT_PORT).write(exit as u32) };
    loop {
        instructions::hlt();
    }
}
