//! Memory: how much a broker grows for each idle connection with a subscription of its own.

use std::{thread, time::Duration};

use anyhow::{Context, Result};

use crate::{
    broker::Broker,
    client::{Client, Scratch, Service},
    figure::{Figure, Readings},
};

/// These connect first, so that what a broker sets up once is not counted.
const UNCOUNTED: usize = 100;
const COUNTED: usize = 10_000;
const SETTLING_TIME: Duration = Duration::from_millis(200);

pub fn measure(broker: &Broker) -> Result<Readings> {
    let scratch = &mut Scratch::default();
    let mut clients = Vec::new();
    let mut resident_with = |count| {
        for n in clients.len()..count {
            let mut client = Client::connect(&broker.endpoint, &format!("device{n}"), Service::Qos0, scratch)
                .with_context(|| format!("with {n} connections open"))?;
            client.subscribe(&[format!("device{n}/command")], Service::Qos0, scratch)?;
            clients.push(client);
        }
        thread::sleep(SETTLING_TIME);
        broker.resident_bytes()
    };
    let before = resident_with(UNCOUNTED)?;
    let after = resident_with(UNCOUNTED + COUNTED)?;
    Ok(Readings(vec![(Figure::BytesPerConnection, (after - before) / COUNTED as f64)]))
}
