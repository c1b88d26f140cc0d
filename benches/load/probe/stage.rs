//! What a stage costs the broker, beside a client that relays: one extra publish and delivery.

use std::time::Duration;

use anyhow::Result;

use crate::{
    broker::Broker,
    client::{Client, Frame, Publish, Scratch, Service},
    figure::{Figure, Readings},
};

/// Where messages are published, where the client in the middle gets them, and where they end.
const STAGED: [&str; 3] = ["house/t", "$stage/check@house/t", "house/t"];
const RELAYED: [&str; 3] = ["office/relay/t", "office/relay/t", "office/relay"];

pub fn measure(broker: &mut Broker, batch: usize, warm_up: Duration, length: Duration) -> Result<Readings> {
    broker.reconfigure("[endpoints]\nhouse = [\"check\"]\n")?;
    let cost = |paths| cpu_a_message(broker, paths, batch, [warm_up, length / 2]);
    let (staged, relayed) = (cost(STAGED)?, cost(RELAYED)?);
    Ok(Readings(vec![(Figure::PerCpuSecond, staged.recip()), (Figure::StageOverRelay, staged / relayed)]))
}

fn cpu_a_message(
    broker: &Broker,
    [path, middle, end]: [&str; 3],
    batch: usize,
    [warm_up, length]: [Duration; 2],
) -> Result<f64> {
    let scratch = &mut Scratch::default();
    let mut connect = |id, filter: Option<&str>| -> Result<Client> {
        let mut client = Client::connect(&broker.endpoint, id, Service::Qos0, scratch)?;
        client.subscribe(filter.map(String::from).as_slice(), Service::Qos0, scratch)?;
        Ok(client)
    };
    let (mut publisher, mut echo, mut reader) =
        (connect("pub", None)?, connect("echo", Some(middle))?, connect("sub", Some(end))?);
    let mut frame = Vec::new();
    broker
        .endpoint
        .protocol
        .publish(&Publish { path, payload: &[b'.'; 48], ..Publish::default() }, &mut frame);
    let frames = frame.repeat(batch);

    let mut pass = || {
        publisher.send(&frames)?;
        echo.echo(batch, scratch)?;
        reader.expect(batch, scratch, |frame| matches!(frame, Frame::Message(_))).map(|()| batch)
    };
    broker.cpu_for_each(warm_up, &mut pass)?;
    broker.cpu_for_each(length, pass)
}
