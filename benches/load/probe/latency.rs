//! Latency: of one message at a time, and of a ping while others flood the broker.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use mio::{Poll, Token};

use crate::{
    broker::Broker,
    client::{Client, Frame, PINGREQ, Publish, Scratch, Service},
    fault::{Fault, PATIENCE},
    figure::{Figure, Readings, quantile},
};

const PATH: &str = "house/t";
const PING_INTERVAL: Duration = Duration::from_millis(1);

/// From the publisher's write to the end of the subscriber's read.
pub fn measure(broker: &Broker, warm_up: Duration, length: Duration) -> Result<Readings> {
    let scratch = &mut Scratch::default();
    let mut publisher = Client::connect(&broker.endpoint, "pub", Service::Qos0, scratch)?;
    let mut subscriber = Client::connect(&broker.endpoint, "sub", Service::Qos0, scratch)?;
    subscriber.subscribe(&[PATH.into()], Service::Qos0, scratch)?;
    let mut frame = Vec::new();
    let message = Publish { path: PATH, payload: &[b'.'; 48], ..Publish::default() };
    broker.endpoint.protocol.publish(&message, &mut frame);

    let mut sample_for = |length| -> Result<Vec<f64>> {
        let (started, mut samples) = (Instant::now(), Vec::new());
        while samples.is_empty() || started.elapsed() < length {
            let sent = Instant::now();
            publisher.send(&frame)?;
            subscriber.expect(1, scratch, |frame| matches!(frame, Frame::Message(_)))?;
            samples.push(sent.elapsed().as_secs_f64());
        }
        Ok(samples)
    };
    sample_for(warm_up)?;
    let mut samples = sample_for(length)?;
    Ok(Readings(vec![
        (Figure::TailLatency, quantile(&mut samples, 0.99)),
        (Figure::MedianLatency, quantile(&mut samples, 0.5)),
    ]))
}

/// Two clients publish to each other as fast as they can, and neither reads.
pub fn measure_pings(broker: &Broker, length: Duration) -> Result<Readings> {
    let scratch = &mut Scratch::default();
    let mut flooder = |own: &str, other| -> Result<_> {
        let mut client = Client::connect(&broker.endpoint, own, Service::Qos0, scratch)?;
        client.subscribe(&[own.into()], Service::Qos0, scratch)?;
        let mut frame = Vec::new();
        let message = Publish { path: other, payload: &[b'.'; 48], ..Publish::default() };
        broker.endpoint.protocol.publish(&message, &mut frame);
        Ok((client, frame.repeat(256)))
    };
    let mut flooders = [flooder("left", "right")?, flooder("right", "left")?];
    let mut pinger = Client::connect(&broker.endpoint, "pinger", Service::Qos0, scratch)?;
    // One thread spins over all three. With more, a ping would also wait for the generator's core.
    let poll = Poll::new()?;
    for client in flooders.iter_mut().map(|(client, _)| client).chain([&mut pinger]) {
        client.join(poll.registry(), Token(0))?;
    }
    let (end, mut samples) = (Instant::now() + length, Vec::new());
    let (mut sent, mut is_answered) = (Instant::now(), true);
    while samples.is_empty() || !is_answered || Instant::now() < end {
        for (client, frames) in flooders.iter_mut().filter(|_| Instant::now() < end) {
            client.send_if_free(frames)?;
        }
        if is_answered && sent.elapsed() >= PING_INTERVAL {
            (sent, is_answered) = (Instant::now(), false);
            pinger.send(&PINGREQ)?;
        }
        pinger.on_ready(scratch, |_| {
            samples.push(sent.elapsed().as_secs_f64());
            is_answered = true;
            Ok(())
        })?;
        ensure!(sent.elapsed() < PATIENCE, Fault::Stalled);
    }
    Ok(Readings(vec![(Figure::Ping, quantile(&mut samples, 0.99))]))
}
