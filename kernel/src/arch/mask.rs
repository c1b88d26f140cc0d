//! Mutual exclusion. With one processor, masking interrupts is all that it takes.

use core::cell::{Cell, LazyCell, RefCell};

use x86_64::instructions::interrupts;

/// Proof that interrupts are masked. Dropping it puts them back as they were.
pub struct Masked {
    were_enabled: bool,
}

impl Masked {
    pub fn new() -> Self {
        let were_enabled = interrupts::are_enabled();
        interrupts::disable();
        Self { were_enabled }
    }

    /// Leaves interrupts masked, and returns what [`Self::restore`] needs.
    pub fn keep(self) -> bool {
        core::mem::ManuallyDrop::new(self).were_enabled
    }

    pub fn restore(were_enabled: bool) {
        if were_enabled { interrupts::enable() } else { interrupts::disable() }
    }
}

impl Drop for Masked {
    fn drop(&mut self) {
        if self.were_enabled {
            interrupts::enable();
        }
    }
}

/// State that processes and interrupts share, made at its first use.
pub struct Shared<T>(RefCell<LazyCell<T>>);

// SAFETY: the one processor reaches the value only with interrupts masked.
unsafe impl<T: Send> Sync for Shared<T> {}

impl<T> Shared<T> {
    pub const fn new(make: fn() -> T) -> Self {
        Self(RefCell::new(LazyCell::new(make)))
    }

    pub fn with<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        let _masked = Masked::new();
        change(&mut self.0.borrow_mut())
    }
}

/// A shared value that is never borrowed, and so can be read whatever a fault interrupted.
pub struct SharedCell<T>(Cell<T>);

// SAFETY: as for `Shared`.
unsafe impl<T: Send> Sync for SharedCell<T> {}

impl<T: Copy> SharedCell<T> {
    pub const fn new(value: T) -> Self {
        Self(Cell::new(value))
    }

    pub fn get(&self) -> T {
        let _masked = Masked::new();
        self.0.get()
    }

    pub fn set(&self, value: T) {
        let _masked = Masked::new();
        self.0.set(value);
    }
}
