//! From a bare processor to `main`, and then the life of the null process.

use alloc::{boxed::Box, string::ToString, vec::Vec};

use xinu_rules::{Outlook, Priority, Settings};

use crate::{
    arch::{self, Exit, Fault, Hooks, context},
    console::{self, fail},
    events, link,
    processes::{resume, spawn},
    system::call,
};

const MAIN_STACK: usize = 1 << 20;

pub fn start(settings: &'static str, main: fn()) -> ! {
    arch::init(Hooks { tick, fault });
    let settings = Settings::parse(settings).unwrap_or_else(|error| fail(format_args!("{error}")));
    console::set_echo(settings.echo);
    start_processes(Box::leak(Box::new(settings)), main).expect("a new machine has room for three processes");
    loop {
        match call(|kernel| kernel.outlook()) {
            Outlook::Working => arch::await_interrupt(),
            Outlook::Finished => arch::exit(Exit::Success),
            Outlook::Stuck => report_deadlock(),
        }
    }
}

fn start_processes(settings: &'static Settings, main: fn()) -> xinu_rules::Result {
    events::start_broker()?;
    let main = spawn("main", MAIN_STACK, Priority::MAIN, main)?;
    match settings.broker {
        Some(broker) => link::start(settings, broker, main),
        None => resume(main).map(drop),
    }
}

fn tick(now: u64) {
    call(|kernel| kernel.scheduler.tick(now));
}

fn fault(fault: Fault) -> ! {
    fail(format_args!("{fault}"))
}

fn report_deadlock() -> ! {
    let waiting: Vec<_> = call(|kernel| {
        let broker = (!kernel.events.is_drained()).then_some(kernel.broker);
        broker
            .into_iter()
            .chain(kernel.scheduler.users())
            .map(|pid| context::describe(pid).to_string())
            .collect()
    });
    fail(format_args!("deadlock: nothing is left that could wake {}", waiting.join(", ")))
}
