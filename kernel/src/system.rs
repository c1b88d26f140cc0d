//! The kernel's state, and the one shape that every system call has.

use topic16_core::Topic16;

use crate::arch::{Masked, Shared, context};

pub type Kernel = xinu_rules::Kernel<Handler>;

#[derive(Clone, Copy)]
pub enum Handler {
    Rust(fn(Topic16, u32)),
    C(extern "C" fn(Topic16, u32)),
}

static KERNEL: Shared<Kernel> = Shared::new(Kernel::default);

/// Masks interrupts, applies a rule, and switches process if the rule calls for that. If the rule
/// blocked the caller, this returns once the caller runs again.
pub fn call<T>(rule: impl FnOnce(&mut Kernel) -> T) -> T {
    let masked = Masked::new();
    let (result, next) = KERNEL.with(|kernel| (rule(kernel), kernel.scheduler.reschedule()));
    if let Some(next) = next {
        context::switch_to(next, &masked);
    }
    result
}
