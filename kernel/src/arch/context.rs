//! Each process's stack and saved registers, and the switch between two.

use core::{
    arch::naked_asm,
    fmt,
    ops::Range,
    ptr,
    sync::atomic::{AtomicI32, AtomicUsize, Ordering::Relaxed},
};

use xinu_rules::{FreeList, NPROC, Pid, Result};

use super::{
    Masked, Shared,
    mask::SharedCell,
    memory::{self, PAGE},
};

/// Added to every stack. Sizes in course programs assume 32-bit frames, and leave nothing for the
/// kernel's calls and interrupts, which run on the same stack.
const HEADROOM: usize = 32 * 1024;

/// MXCSR and the x87 control word, as a new thread has them in the System V ABI.
const FLOAT_CONTROL: usize = 0x037F << 32 | 0x1F80;

/// XINU's `PNMLEN`.
const NAME: usize = 16;

#[unsafe(export_name = "currpid")]
static RUNNING: AtomicI32 = AtomicI32::new(0);
/// Zero for a process that is running or does not exist.
static STACK_POINTERS: [AtomicUsize; NPROC] = [const { AtomicUsize::new(0) }; NPROC];
static CONTEXTS: [SharedCell<Context>; NPROC] = [const { SharedCell::new(Context::NONE) }; NPROC];
static STACKS: Shared<Stacks> =
    Shared::new(|| Stacks { free: FreeList::new(memory::stacks(), PAGE), retired: None });

pub fn running() -> Pid {
    RUNNING.load(Relaxed).try_into().expect("a program has overwritten currpid")
}

/// Gives a process a stack, on which the first switch to it will call `body`. That must not return.
pub fn prepare<F: FnOnce() + Send + 'static>(pid: Pid, name: &str, size: usize, body: F) -> Result {
    let stack = STACKS.with(|stacks| stacks.take(size.saturating_add(size_of::<F>() + align_of::<F>())))?;
    // The body lives on its own stack, so that killing the process leaks nothing.
    let body_at = (stack.end - size_of::<F>()) & !(align_of::<F>().max(16) - 1);
    let (begin, first_return) = (begin::<F> as *const () as usize, first_return as *const () as usize);
    let frame = [FLOAT_CONTROL, 0, 0, 0, 0, begin, body_at, first_return];
    let frame_at = body_at - size_of_val(&frame);
    // SAFETY: both places are aligned, and lie apart in a stack that nothing else uses.
    unsafe {
        ptr::with_exposed_provenance_mut::<F>(body_at).write(body);
        ptr::with_exposed_provenance_mut::<[usize; 8]>(frame_at).write(frame);
    }
    let mut context = Context { guard: stack.start, top: stack.end, ..Context::NONE };
    let name = &name.as_bytes()[..name.floor_char_boundary(NAME)];
    context.name[..name.len()].copy_from_slice(name);
    CONTEXTS[pid.index()].set(context);
    STACK_POINTERS[pid.index()].store(frame_at, Relaxed);
    Ok(())
}

/// Frees the stack of a process that will never be switched to again.
pub fn release(pid: Pid) {
    let Context { guard, top, .. } = CONTEXTS[pid.index()].get();
    CONTEXTS[pid.index()].set(Context::NONE);
    STACK_POINTERS[pid.index()].store(0, Relaxed);
    STACKS.with(|stacks| stacks.retire(guard..top));
}

/// Runs `next`, and returns when some process switches back.
pub fn switch_to(next: Pid, _: &Masked) {
    let saved = &STACK_POINTERS[running().index()];
    let target = STACK_POINTERS[next.index()].swap(0, Relaxed);
    assert_ne!(target, 0, "process {next} has nowhere to resume");
    RUNNING.store(next.into(), Relaxed);
    // SAFETY: `target` is a frame from `switch` or `prepare`, and this is its only use.
    unsafe { switch(saved.as_ptr(), target) }
}

/// Names a process in a sentence.
pub fn describe(pid: Pid) -> impl fmt::Display {
    let Context { name, .. } = CONTEXTS[pid.index()].get();
    fmt::from_fn(move |f| {
        let name = str::from_utf8(&name).unwrap_or_default().trim_end_matches('\0');
        write!(f, "process {pid} {:?}", if pid == Pid::NULL { "prnull" } else { name })
    })
}

/// The process whose guard page holds `address`.
pub(super) fn guarded_by(address: usize) -> Option<Pid> {
    let holds = |Context { guard, .. }| guard != 0 && (guard..guard + PAGE).contains(&address);
    (0..).zip(&CONTEXTS).find(|(_, context)| holds(context.get()))?.0.try_into().ok()
}

#[derive(Clone, Copy)]
struct Context {
    name: [u8; NAME],
    guard: usize,
    top: usize,
}

impl Context {
    const NONE: Self = Self { name: [0; NAME], guard: 0, top: 0 };
}

struct Stacks {
    free: FreeList,
    /// The last stack given up. A process that ends itself is still on it until the next switch.
    retired: Option<Range<usize>>,
}

impl Stacks {
    /// A stack whose first page is a guard.
    fn take(&mut self, size: usize) -> Result<Range<usize>> {
        self.reclaim();
        let stack = self.free.take(size.saturating_add(HEADROOM + PAGE))?;
        memory::toggle_guard(stack.start);
        Ok(stack)
    }

    fn retire(&mut self, stack: Range<usize>) {
        self.reclaim();
        self.retired = Some(stack);
    }

    fn reclaim(&mut self) {
        if let Some(stack) = self.retired.take() {
            memory::toggle_guard(stack.start);
            self.free.give_back(stack.start, stack.len()).expect("a stack is freed once");
        }
    }
}

/// Saves what the ABI has a callee keep. The timer has saved the rest for a preempted process.
#[unsafe(naked)]
unsafe extern "C" fn switch(save_to: *mut usize, target: usize) {
    naked_asm!(
        "push rbx; push rbp; push r12; push r13; push r14; push r15",
        "sub rsp, 8; stmxcsr [rsp]; fnstcw [rsp + 4]",
        "mov [rdi], rsp",
        "mov rsp, rsi",
        "ldmxcsr [rsp]; fldcw [rsp + 4]; add rsp, 8",
        "pop r15; pop r14; pop r13; pop r12; pop rbp; pop rbx",
        "ret",
    )
}

/// Where `switch` returns to in a new process, with [`begin`] in `rbp` and its argument in `rbx`.
#[unsafe(naked)]
unsafe extern "C" fn first_return() {
    naked_asm!("mov rdi, rbx", "sti", "call rbp")
}

unsafe extern "C" fn begin<F: FnOnce()>(body: *mut F) -> ! {
    // SAFETY: `prepare` wrote the body there, and a process begins once.
    (unsafe { body.read() })();
    unreachable!("a process outlived its end")
}
