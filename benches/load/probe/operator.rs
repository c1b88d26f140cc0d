//! What an operator waits for: start-up, a scrape and `topic16 status`.

use std::{
    process::{Command, Stdio},
    time::Instant,
};

use anyhow::{Result, ensure};

use super::Bystanders;
use crate::{
    broker::Broker,
    client::{Client, Scratch, Service},
    figure::{Figure, Readings, quantile},
};

const SAMPLES: usize = 5;

/// From starting the process to the first CONNACK, and its size then.
pub fn measure_start(broker: &mut Broker) -> Result<Readings> {
    let scratch = &mut Scratch::default();
    let start_up = median(|| {
        let started = broker.restart()?;
        Client::connect(&broker.endpoint, "first", Service::Qos0, scratch).map(|_| started)
    })?;
    Ok(Readings(vec![(Figure::StartUp, start_up), (Figure::IdleBytes, broker.resident_bytes()?)]))
}

pub fn measure_reports(broker: &Broker, clients: usize) -> Result<Readings> {
    let _there = Bystanders { clients, filters: |n| vec![format!("device{n}/command")] }.connect(broker)?;
    let address = broker.http_address()?;
    let scrape = median(|| {
        let started = Instant::now();
        ureq::get(format!("http://{address}/metrics")).call()?.body_mut().read_to_string()?;
        Ok(started)
    })?;
    let mut command = Command::new(broker.program());
    command.env_clear().args(["status", "--http", &address]).stdout(Stdio::null());
    let status = median(|| {
        let started = Instant::now();
        ensure!(command.status()?.success(), "topic16 status failed");
        Ok(started)
    })?;
    Ok(Readings(vec![(Figure::Scrape, scrape), (Figure::Status, status)]))
}

/// `act` returns the moment from which its time counts.
fn median(mut act: impl FnMut() -> Result<Instant>) -> Result<f64> {
    let times = (0..SAMPLES).map(|_| Ok(act()?.elapsed().as_secs_f64()));
    Ok(quantile(&mut times.collect::<Result<Vec<_>>>()?, 0.5))
}
