//! The C boundary: the symbols that `include/prototypes.h` declares, and those that the linker joins.

mod calls;
mod create;
mod entry;
