//! The console, for programs and for the kernel's own remarks.

use core::{
    fmt::{self, Write},
    panic::PanicInfo,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use crate::{
    arch::{self, Exit, Masked, context, serial},
    processes::sleepms,
};

const CONTROL_D: u8 = 4;

static ECHO: AtomicBool = AtomicBool::new(false);
static IN_MID_LINE: AtomicBool = AtomicBool::new(false);

/// Prints a line on the console, in one piece.
#[macro_export]
macro_rules! println {
    ($($text:tt)*) => { $crate::print(format_args!("{}\n", format_args!($($text)*))) };
}

/// Prints on the console, in one piece.
pub fn print(text: fmt::Arguments) {
    let _masked = Masked::new();
    // The console cannot fail.
    let _ = Console.write_fmt(text);
}

pub fn putc(byte: u8) {
    let _masked = Masked::new();
    IN_MID_LINE.store(byte != b'\n', Relaxed);
    serial::write(byte);
}

/// Waits for a byte of input. There is none at Control-D, or past the end of a file or pipe.
pub fn getc() -> Option<u8> {
    static HAS_ENDED: AtomicBool = AtomicBool::new(false);
    let is_terminal = ECHO.load(Relaxed);
    while !HAS_ENDED.load(Relaxed) {
        match serial::read() {
            None => sleepms(1),
            Some(CONTROL_D) if is_terminal => break,
            Some(CONTROL_D) => HAS_ENDED.store(true, Relaxed),
            Some(typed) if is_terminal => {
                let byte = if typed == b'\r' { b'\n' } else { typed };
                putc(byte);
                return Some(byte);
            }
            byte => return byte,
        }
    }
    None
}

pub fn set_echo(echo: bool) {
    ECHO.store(echo, Relaxed);
}

/// Says something in the kernel's name, on a line of its own.
pub fn remark(text: fmt::Arguments) {
    let _masked = Masked::new();
    if IN_MID_LINE.load(Relaxed) {
        putc(b'\n');
    }
    println!("xinu: {text}");
}

/// Says what has gone wrong, and ends the machine with a failure.
pub fn fail(text: fmt::Arguments) -> ! {
    let _masked = Masked::new();
    remark(text);
    arch::exit(Exit::Failure)
}

/// As [`fail`], blaming the running process.
pub fn fail_in_process(text: impl fmt::Display) -> ! {
    fail(format_args!("panic in {}: {text}", context::describe(context::running())))
}

#[panic_handler]
fn panic(info: &PanicInfo) -> ! {
    match info.location() {
        Some(location) => fail_in_process(format_args!("{} ({location})", info.message())),
        None => fail_in_process(info.message()),
    }
}

struct Console;

impl Write for Console {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        text.bytes().for_each(putc);
        Ok(())
    }
}
