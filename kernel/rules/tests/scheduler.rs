//! Who runs, as a story of calls and ticks.

use xinu_rules::{Error, NPROC, Pid, Priority, Scheduler, Semaphores};

fn start(scheduler: &mut Scheduler, priority: Priority) -> Pid {
    let pid = scheduler.create(priority).unwrap();
    scheduler.resume(pid).unwrap();
    pid
}

/// Three equals, of which the first is running.
fn three_equals() -> (Scheduler, [Pid; 3]) {
    let mut scheduler = Scheduler::default();
    let pids = [(); 3].map(|()| start(&mut scheduler, Priority::MAIN));
    assert_eq!(scheduler.reschedule(), Some(pids[0]));
    (scheduler, pids)
}

fn priority(priority: i16) -> Priority {
    priority.try_into().unwrap()
}

fn tick(scheduler: &mut Scheduler, now: u64) -> Option<Pid> {
    scheduler.tick(now);
    scheduler.reschedule()
}

#[test]
fn equals_take_turns_of_two_ticks_and_a_lower_one_never_runs() {
    let (mut scheduler, [a, b, c]) = three_equals();
    scheduler.set_priority(c, priority(19)).unwrap();
    assert_eq!(scheduler.reschedule(), Some(b));
    let switches = [1, 2, 3, 4, 5, 6].map(|now| tick(&mut scheduler, now));
    assert_eq!(switches, [None, Some(a), None, Some(b), None, Some(a)]);
}

#[test]
fn a_higher_priority_runs_at_once_unless_deferred() {
    let (mut scheduler, _) = three_equals();
    let high = start(&mut scheduler, priority(21));
    assert_eq!(scheduler.reschedule(), Some(high));

    scheduler.start_deferring();
    let higher = start(&mut scheduler, priority(22));
    assert_eq!([1, 2, 3].map(|now| tick(&mut scheduler, now)), [None; 3]);
    scheduler.stop_deferring().unwrap();
    assert_eq!(scheduler.reschedule(), Some(higher));
    assert_eq!(scheduler.stop_deferring(), Err(Error::WrongState));
}

#[test]
fn a_deferring_process_that_blocks_does_not_hold_up_the_rest() {
    let (mut scheduler, [_, b, c]) = three_equals();
    scheduler.start_deferring();
    scheduler.sleep(9);
    assert_eq!(scheduler.reschedule(), Some(b));
    scheduler.end_turn();
    assert_eq!(scheduler.reschedule(), Some(c));
}

#[test]
fn the_kernels_own_work_neither_ends_nor_renews_a_turn() {
    let (mut scheduler, [a, b, _]) = three_equals();
    let link = start(&mut scheduler, Priority::LINK);
    for (now, next) in [a, a, b].into_iter().enumerate() {
        if now > 0 {
            scheduler.tick(now as u64);
        }
        assert_eq!(scheduler.reschedule(), Some(link));
        scheduler.sleep(1);
        assert_eq!(scheduler.reschedule(), Some(next));
    }
}

#[test]
fn sleepers_wake_on_time_and_in_order() {
    let (mut scheduler, [a, b, c]) = three_equals();
    for (milliseconds, next) in [(5, b), (3, c), (3, Pid::NULL)] {
        scheduler.sleep(milliseconds);
        assert_eq!(scheduler.reschedule(), Some(next));
    }
    assert_eq!([2, 3].map(|now| tick(&mut scheduler, now)), [None, Some(b)]);
    for next in [c, Pid::NULL] {
        scheduler.suspend(scheduler.current()).unwrap();
        assert_eq!(scheduler.reschedule(), Some(next));
    }
    assert_eq!([4, 5].map(|now| tick(&mut scheduler, now)), [None, Some(a)]);
}

#[test]
fn a_message_cancels_the_timeout() {
    let (mut scheduler, [a, b, c]) = three_equals();
    scheduler.suspend(c).unwrap();
    scheduler.await_message(Some(5));
    assert_eq!(scheduler.reschedule(), Some(b));
    assert_eq!([7, 8].map(|message| scheduler.send(a, message)), [Ok(()), Err(Error::MessagePending)]);
    assert_eq!(scheduler.reschedule(), Some(a));
    assert_eq!(scheduler.take_message(), Some(7));

    scheduler.await_message(None);
    assert_eq!(scheduler.reschedule(), Some(b));
    assert_eq!([5, 6, 7].map(|now| tick(&mut scheduler, now)), [None; 3]);
}

#[test]
fn a_semaphore_releases_in_order_of_arrival() {
    let (mut scheduler, [a, b, c]) = three_equals();
    let mut semaphores = Semaphores::default();
    let sid = semaphores.create(0).unwrap();
    for next in [b, c] {
        semaphores.wait(&mut scheduler, sid).unwrap();
        assert_eq!(scheduler.reschedule(), Some(next));
    }
    scheduler.set_priority(b, priority(99)).unwrap();
    assert_eq!(semaphores.count(sid), Ok(-2));
    for next in [a, b] {
        semaphores.signal(&mut scheduler, sid, 1).unwrap();
        assert_eq!(scheduler.reschedule(), Some(next));
    }
}

#[test]
fn the_table_fills() {
    let mut scheduler = Scheduler::default();
    assert_eq!(std::iter::from_fn(|| scheduler.create(Priority::MAIN).ok()).count(), NPROC - 1);
    assert_eq!(scheduler.create(Priority::MAIN), Err(Error::TooManyProcesses));
}
