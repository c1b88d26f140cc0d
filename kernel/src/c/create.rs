//! The half of `create` that follows `libc/create.c`, which gathers the variadic arguments.

use core::ffi::{CStr, c_char};

use xinu_rules::Error;

use super::calls::value;

/// An integer or a pointer.
type Word = u64;

/// The caller removes arguments in this ABI, so a function may be given more than it takes.
#[rustfmt::skip]
type Body = extern "C" fn(
    Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word,
);

#[unsafe(no_mangle)]
unsafe extern "C" fn xinu_create(
    body: Option<Body>,
    stack: u32,
    priority: i16,
    name: *const c_char,
    &[a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p]: &[Word; 16],
) -> i32 {
    // SAFETY: the program passes a string or null.
    let name = if name.is_null() { c"" } else { unsafe { CStr::from_ptr(name) } };
    value(body.ok_or(Error::BadArgument).and_then(|body| {
        let run = move || body(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p);
        crate::create(&name.to_string_lossy(), stack as usize, priority, run)
    }))
}
