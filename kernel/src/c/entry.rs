//! Where `boot.s` enters Rust, and what it finds linked in beside the kernel.

use core::{ffi::c_char, ptr, slice};

use crate::start::start;

unsafe extern "C" {
    /// Most programs declare no parameters, and so never look at these.
    fn main(count: i32, arguments: *const *const c_char);
    /// The file that `tools/link` includes.
    static _binary_settings_start: u8;
    static _binary_settings_end: u8;
}

#[unsafe(no_mangle)]
extern "C" fn xinu_start() -> ! {
    let (first, end) = (&raw const _binary_settings_start, &raw const _binary_settings_end);
    // SAFETY: the linker puts the file between these symbols, and nothing writes to it.
    let settings = unsafe { slice::from_raw_parts(first, end.addr() - first.addr()) };
    // SAFETY: the program is trusted, as all are in one address space.
    let run = || unsafe { main(1, [c"main".as_ptr(), ptr::null()].as_ptr()) };
    start(str::from_utf8(settings).expect("the settings are UTF-8"), run)
}

// The precompiled `core` and `alloc` name these two, though nothing here unwinds.

#[unsafe(no_mangle)]
extern "C" fn rust_eh_personality() {}

#[unsafe(export_name = "_Unwind_Resume")]
extern "C" fn unwind_resume() -> ! {
    unreachable!("a panic ends the machine")
}
