//! The first serial port, polled.
//!
//! QEMU's works as it is at reset, and setting it up would discard input that has already arrived.

use uart_16550::{Uart16550, backend::PioBackend, spec::registers::LSR};

use super::Masked;

const COM1: u16 = 0x3F8;

pub fn write(byte: u8) {
    with_port(|port| port.send_bytes_exact(&[byte]));
}

pub fn read() -> Option<u8> {
    with_port(|port| port.try_receive_byte().ok())
}

/// Waits until the host has taken the last byte.
pub(super) fn flush() {
    with_port(|port| while !port.lsr().contains(LSR::TRANSMITTER_EMPTY) {});
}

/// No driver is kept between uses, so that a fault in mid-write can still be reported.
fn with_port<T>(action: impl FnOnce(&mut Uart16550<PioBackend>) -> T) -> T {
    let _masked = Masked::new();
    // SAFETY: a PC has a 16550 here, and with interrupts masked nothing else uses it.
    action(&mut unsafe { Uart16550::new_port(COM1) }.expect("COM1 is a valid port"))
}
