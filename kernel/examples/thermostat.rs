//! The event system from Rust: `kernel/run kernel/examples/thermostat.rs`.

#![no_std]

use xinu::{Result, Topic16, println};

const HOUSE_TEMPERATURE: Topic16 = Topic16::new(1, 0x3F);
const HOUSE_HEATER: Topic16 = Topic16::new(1, 0x40);

#[expect(unsafe_code, reason = "the kernel finds `main` by its name")]
#[unsafe(no_mangle)]
extern "C" fn main() {
    run().expect("every call is valid");
}

fn run() -> Result {
    xinu::subscribe(HOUSE_TEMPERATURE, |_, degrees| {
        xinu::publish(HOUSE_HEATER, (degrees < 20).into()).expect("the queue has room");
    })?;
    xinu::subscribe(HOUSE_HEATER, |address, on| println!("heater {address} is set to {on}"))?;

    let readings = [18, 21];
    let sensor = xinu::create("sensor", 4096, 20, move || {
        for degrees in readings {
            println!("it is {degrees} degrees");
            xinu::publish(HOUSE_TEMPERATURE, degrees).expect("only a handler can be refused");
        }
    })?;
    xinu::resume(sensor)?;
    // The subscriptions end with this process, so it waits to be told that the sensor has.
    xinu::receive();
    Ok(())
}
