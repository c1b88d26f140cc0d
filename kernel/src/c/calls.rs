//! The system calls as C sees them: plain numbers in, and `SYSERR` for every error.

use core::{
    ffi::{CStr, c_char},
    ptr,
};

use topic16_core::Topic16;
use xinu_rules::{Error, Pid, Result, Sid};

use crate::{arch::Masked, console, events, system::Handler};

const OK: i32 = 1;
const SYSERR: i32 = -1;
const EOF: i32 = -2;
const TIMEOUT: i32 = -3;
const DEFER_START: i32 = 1;
const DEFER_STOP: i32 = 2;
const CONSOLE: i32 = 0;

/// Gives each function C's calling convention and its own name as a symbol.
macro_rules! export {
    ($(fn $name:ident($($parameter:ident: $type:ty),*) $(-> $result:ty)? $body:block)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name($($parameter: $type),*) $(-> $result)? $body
    )*};
}

export! {
    fn subscribe(address: Topic16, handler: Option<extern "C" fn(Topic16, u32)>) -> i32 {
        handler.map_or(SYSERR, |handler| status(events::subscribe_with(address, Handler::C(handler))))
    }
    fn unsubscribe(address: Topic16) -> i32 { status(crate::unsubscribe(address)) }
    fn publish(address: Topic16, data: u32) -> i32 { status(crate::publish(address, data)) }

    fn kill(pid: i32) -> i32 { status(Pid::try_from(pid).and_then(crate::kill)) }
    fn resume(pid: i32) -> i16 { value(Pid::try_from(pid).and_then(crate::resume)) as i16 }
    fn suspend(pid: i32) -> i32 { value(Pid::try_from(pid).and_then(crate::suspend)) }
    fn getpid() -> i32 { crate::getpid().into() }
    fn getprio(pid: i32) -> i32 { value(Pid::try_from(pid).and_then(crate::getprio)) }
    fn chprio(pid: i32, priority: i16) -> i16 {
        value(Pid::try_from(pid).and_then(|pid| crate::chprio(pid, priority))) as i16
    }
    fn r#yield() -> i32 {
        crate::yield_now();
        OK
    }
    fn sleep(seconds: i32) -> i32 { status(delay(seconds).map(|seconds| crate::sleepms(seconds * 1000))) }
    fn sleepms(milliseconds: i32) -> i32 { status(delay(milliseconds).map(crate::sleepms)) }
    fn resched_cntl(request: i32) -> i32 {
        match request {
            DEFER_START => {
                crate::start_deferring();
                OK
            }
            DEFER_STOP => status(crate::stop_deferring()),
            _ => SYSERR,
        }
    }
    fn disable() -> u32 { Masked::new().keep().into() }
    fn restore(mask: u32) { Masked::restore(mask != 0) }

    fn send(pid: i32, message: u32) -> i32 {
        status(Pid::try_from(pid).and_then(|pid| crate::send(pid, message)))
    }
    fn receive() -> u32 { crate::receive() }
    fn recvclr() -> i32 { crate::recvclr().map_or(OK, u32::cast_signed) }
    fn recvtime(milliseconds: i32) -> i32 {
        value(delay(milliseconds).map(|delay| crate::recvtime(delay).map_or(TIMEOUT, u32::cast_signed)))
    }

    fn semcreate(count: i32) -> i32 { value(crate::semcreate(count).map(|Sid(sid)| sid)) }
    fn semdelete(sid: i32) -> i32 { status(crate::semdelete(Sid(sid))) }
    fn semreset(sid: i32, count: i32) -> i32 { status(crate::semreset(Sid(sid), count)) }
    fn semcount(sid: i32) -> i32 { value(crate::semcount(Sid(sid))) }
    fn wait(sid: i32) -> i32 { status(crate::wait(Sid(sid))) }
    fn signal(sid: i32) -> i32 { status(crate::signal(Sid(sid))) }
    fn signaln(sid: i32, count: i32) -> i32 { status(crate::signaln(Sid(sid), count)) }

    fn getmem(size: u32) -> *mut u8 {
        crate::getmem(size as usize).unwrap_or(ptr::without_provenance_mut(SYSERR as usize))
    }
    fn freemem(block: *mut u8, size: u32) -> i32 { status(crate::freemem(block, size as usize)) }

    fn getc(device: i32) -> i32 { value(open(device).map(|()| crate::getc().map_or(EOF, i32::from))) }
    fn putc(device: i32, byte: c_char) -> i32 {
        status(open(device).map(|()| crate::putc(byte.cast_unsigned())))
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn panic(message: *const c_char) -> ! {
    // SAFETY: the program passes a string.
    console::fail_in_process(unsafe { CStr::from_ptr(message) }.to_string_lossy().trim_end())
}

pub(super) fn value(result: Result<impl Into<i32>>) -> i32 {
    result.map_or(SYSERR, Into::into)
}

fn status(result: Result) -> i32 {
    value(result.map(|()| OK))
}

fn delay(delay: i32) -> Result<u64> {
    delay.try_into().or(Err(Error::BadArgument))
}

fn open(device: i32) -> Result {
    if device == CONSOLE { Ok(()) } else { Err(Error::BadArgument) }
}
