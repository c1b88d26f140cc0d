//! Latency: one message at a time, from the publisher's write to the end of the subscriber's read.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::{
    broker::Broker,
    client::{Client, Frame, Publish, Scratch, Service},
    figure::{Figure, Readings, quantile},
};

const PATH: &str = "house/t";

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
