//! The event queue where it meets the scheduler and the outbox. The rules that a program can see are
//! tested by programs, in QEMU.

use std::iter;

use xinu_rules::{
    Error, Event, Outlook, Pid, Priority, Settings,
    events::{HANDLER_QUEUE, QUEUE},
    link::Outbox,
};

type Kernel = xinu_rules::Kernel<&'static str>;

const PINNED: u16 = 0x013F;

/// A kernel whose one user process is running, and subscribes to [`PINNED`]. The broker stays suspended.
fn kernel() -> (Kernel, Pid) {
    let mut kernel = Kernel::default();
    let names = Settings::parse("group 0x01 house\ntopic 0x3F temperature").unwrap().names;
    kernel.events.outbox = Some(Outbox::new(names));
    let user = kernel.scheduler.create(Priority::MAIN).unwrap();
    run(&mut kernel, user);
    kernel.events.subscribe(&kernel.scheduler, PINNED.into(), "handler").unwrap();
    (kernel, user)
}

fn run(kernel: &mut Kernel, pid: Pid) {
    kernel.scheduler.resume(pid).unwrap();
    assert_eq!(kernel.scheduler.reschedule(), Some(pid));
}

fn run_broker(kernel: &mut Kernel) {
    run(kernel, kernel.broker);
}

fn publish(kernel: &mut Kernel, address: u16, data: usize) -> Result<(), Error> {
    kernel.events.publish(&mut kernel.scheduler, Event { address: address.into(), data: data as u32 })
}

fn deliver(kernel: &mut Kernel) -> Option<usize> {
    kernel.events.next_call(&mut kernel.scheduler).map(|(_, event)| event.data as usize)
}

fn sent(kernel: &mut Kernel) -> Vec<usize> {
    iter::from_fn(|| kernel.events.outbox.as_mut()?.take()).map(|event| event.data as usize).collect()
}

#[test]
fn a_blocked_publishers_event_keeps_its_place_and_leaves_once() {
    let (mut kernel, user) = kernel();
    for data in 0..=QUEUE {
        assert_eq!(kernel.scheduler.reschedule(), None);
        publish(&mut kernel, PINNED, data).unwrap();
    }
    assert_eq!(kernel.scheduler.reschedule(), Some(Pid::NULL));
    assert_eq!(kernel.outlook(), Outlook::Stuck);

    run_broker(&mut kernel);
    assert!(iter::from_fn(|| deliver(&mut kernel)).eq(0..=QUEUE));
    assert!(sent(&mut kernel).into_iter().eq(0..=QUEUE));
    assert_eq!(kernel.scheduler.reschedule(), Some(user));
}

#[test]
fn a_handlers_refused_event_goes_nowhere() {
    let (mut kernel, _) = kernel();
    run_broker(&mut kernel);
    (0..HANDLER_QUEUE).for_each(|data| publish(&mut kernel, PINNED, data).unwrap());
    assert_eq!(publish(&mut kernel, PINNED, 0), Err(Error::QueueFull));
    assert_eq!(sent(&mut kernel).len(), HANDLER_QUEUE);
}

#[test]
fn only_pinned_events_of_the_kernels_own_leave() {
    let (mut kernel, _) = kernel();
    for (data, address) in [PINNED, 0x003F, 0x023F, 0x0140, 0x0040].into_iter().enumerate() {
        publish(&mut kernel, address, data).unwrap();
    }
    kernel.events.publish_locally(&mut kernel.scheduler, Event { address: PINNED.into(), data: 9 });
    assert_eq!(sent(&mut kernel), [0, 1]);
    run_broker(&mut kernel);
    assert!(iter::from_fn(|| deliver(&mut kernel)).eq([0, 1, 9]));
}

#[test]
fn the_kernel_is_not_finished_while_a_handler_runs() {
    let (mut kernel, user) = kernel();
    publish(&mut kernel, PINNED, 1).unwrap();
    run_broker(&mut kernel);
    assert_eq!(deliver(&mut kernel), Some(1));
    kernel.kill(user).unwrap();
    assert!(!kernel.is_finished());
    assert_eq!(deliver(&mut kernel), None);
    assert_eq!(kernel.scheduler.reschedule(), Some(Pid::NULL));
    assert_eq!(kernel.outlook(), Outlook::Finished);
}
