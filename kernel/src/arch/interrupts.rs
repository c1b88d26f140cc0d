//! The descriptor tables. Every interrupt arrives on a stack of its own, since compiled code keeps data
//! below its stack pointer (the red zone) and a process's stack may have overflowed.

use alloc::{boxed::Box, vec};
use core::arch::naked_asm;

use x86_64::{
    VirtAddr,
    instructions::{
        segmentation::{CS, Segment},
        tables::load_tss,
    },
    structures::{
        gdt::{Descriptor, GlobalDescriptorTable},
        idt::{Entry, InterruptDescriptorTable},
        tss::TaskStateSegment,
    },
};

use super::{fault, timer};

const FAULT_STACK: u16 = 0;
const DEVICE_STACK: u16 = 1;
const STACK_SIZE: usize = 32 * 1024;

/// The interrupt controller reports here a request that went away before it was served.
const SPURIOUS_VECTOR: u8 = timer::VECTOR + 7;

pub(super) fn init() {
    let tss = Box::leak(Box::new(TaskStateSegment::new()));
    for index in [FAULT_STACK, DEVICE_STACK] {
        let stack = vec![0_u8; STACK_SIZE].leak();
        tss.interrupt_stack_table[usize::from(index)] = VirtAddr::from_ptr(stack.as_mut_ptr_range().end);
    }
    let gdt = Box::leak(Box::new(GlobalDescriptorTable::new()));
    let code = gdt.append(Descriptor::kernel_code_segment());
    let task = gdt.append(Descriptor::tss_segment(tss));
    gdt.load();
    // SAFETY: both selectors are from the table just loaded.
    unsafe {
        CS::set_reg(code);
        load_tss(task);
    }

    let idt = Box::leak(Box::new(InterruptDescriptorTable::new()));
    route(&mut idt.divide_error, fault::entry::<0>, FAULT_STACK);
    route(&mut idt.breakpoint, fault::entry::<3>, FAULT_STACK);
    route(&mut idt.invalid_opcode, fault::entry::<6>, FAULT_STACK);
    // An exception with no entry of its own becomes a double fault or a protection fault.
    route(&mut idt.double_fault, fault::entry::<8>, FAULT_STACK);
    route(&mut idt.general_protection_fault, fault::entry::<13>, FAULT_STACK);
    route(&mut idt.page_fault, fault::entry::<14>, FAULT_STACK);
    route(&mut idt[timer::VECTOR], timer::entry, DEVICE_STACK);
    route(&mut idt[SPURIOUS_VECTOR], ignore, DEVICE_STACK);
    idt.load();
}

fn route<F>(entry: &mut Entry<F>, handler: unsafe extern "C" fn(), stack: u16) {
    // SAFETY: the handlers are written as interrupt entries. A fault never returns, and a device's entry
    // leaves its stack before it unmasks interrupts, so neither stack is entered while it is needed.
    unsafe { entry.set_handler_addr(VirtAddr::from_ptr(handler as *const ())).set_stack_index(stack) };
}

#[unsafe(naked)]
unsafe extern "C" fn ignore() {
    naked_asm!("iretq")
}
