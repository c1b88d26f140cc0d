//! The calls of the event system, and the broker process.

use topic16_core::Topic16;
use xinu_rules::{Event, Result};

use crate::{
    arch::context,
    processes::resume,
    system::{Handler, call},
};

/// Every handler runs on this stack.
const BROKER_STACK: usize = 1 << 20;

/// Has `handler` called for each event at `address`, in place of the caller's handler there before.
pub fn subscribe(address: Topic16, handler: fn(Topic16, u32)) -> Result {
    subscribe_with(address, Handler::Rust(handler))
}

pub fn unsubscribe(address: Topic16) -> Result {
    call(|kernel| kernel.events.unsubscribe(&kernel.scheduler, address))
}

/// Queues an event, and waits for room if it must. Only a handler, which cannot wait, can fail.
pub fn publish(address: Topic16, data: u32) -> Result {
    call(|kernel| kernel.events.publish(&mut kernel.scheduler, Event { address, data }))
}

pub fn subscribe_with(address: Topic16, handler: Handler) -> Result {
    call(|kernel| kernel.events.subscribe(&kernel.scheduler, address, handler))
}

pub fn start_broker() -> Result {
    let pid = call(|kernel| kernel.broker);
    context::prepare(pid, "broker", BROKER_STACK, broker)?;
    resume(pid).map(drop)
}

fn broker() {
    loop {
        match call(|kernel| kernel.events.next_call(&mut kernel.scheduler)) {
            Some((Handler::Rust(handler), event)) => handler(event.address, event.data),
            Some((Handler::C(handler), event)) => handler(event.address, event.data),
            None => {}
        }
    }
}
