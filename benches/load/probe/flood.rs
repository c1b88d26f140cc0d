//! Throughput: publishers send as fast as deliveries come back, all from one thread.

use std::{
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use mio::{Events, Poll, Token};
use nix::time::ClockId;

use super::traffic::{Sink, Source, Traffic};
use crate::{
    broker::Broker,
    client::{Client, Endpoint, Frame, Scratch, Service},
    fault::{Fault, PATIENCE},
    figure::{Figure, Readings},
};

/// Ample for one node to learn of the subscriptions on another.
const WORD_TIME: Duration = Duration::from_millis(200);

pub fn measure(broker: &Broker, traffic: &Traffic, warm_up: Duration, length: Duration) -> Result<Readings> {
    measure_between(broker, broker, traffic, warm_up, length)
}

/// Publishers are on `near`, subscribers on `far`, and the CPU time is that of the busier.
///
/// The measured span starts and ends with nothing in flight, so it holds all the work for the
/// deliveries that it counts.
pub fn measure_between(
    near: &Broker,
    far: &Broker,
    traffic: &Traffic,
    warm_up: Duration,
    length: Duration,
) -> Result<Readings> {
    let mut flood = Flood::connect(&near.endpoint, &far.endpoint, traffic)?;
    if near.endpoint.address != far.endpoint.address {
        thread::sleep(WORD_TIME);
    }
    flood.run(warm_up)?;
    let started = Instant::now();
    let (near_before, far_before, own_before) = (near.cpu_time()?, far.cpu_time()?, own_cpu_time()?);
    let deliveries = flood.run(length)? as f64;
    let elapsed = started.elapsed().as_secs_f64();
    let broker_cpu = (near.cpu_time()? - near_before).max(far.cpu_time()? - far_before).as_secs_f64();
    let own_cpu = (own_cpu_time()? - own_before).as_secs_f64();
    Ok(Readings(vec![
        (Figure::PerCpuSecond, deliveries / broker_cpu),
        (Figure::PerSecond, deliveries / elapsed),
        (Figure::BrokerBusy, broker_cpu / elapsed),
        (Figure::GeneratorBusy, own_cpu / elapsed),
    ]))
}

fn own_cpu_time() -> Result<Duration> {
    Ok(ClockId::CLOCK_PROCESS_CPUTIME_ID.now()?.into())
}

struct Flood<'a> {
    traffic: &'a Traffic,
    poll: Poll,
    events: Events,
    scratch: Scratch,
    /// A client for each source, then one for each sink. A token is an index here.
    clients: Vec<Client>,
    sources: Vec<Source>,
    sinks: Vec<Sink>,
    _idler: Client,
}

impl<'a> Flood<'a> {
    fn connect(endpoint: &Endpoint, far: &Endpoint, traffic: &'a Traffic) -> Result<Self> {
        let mut scratch = Scratch::default();
        let mut idler = Client::connect(endpoint, "idler", Service::Qos0, &mut scratch)?;
        idler.subscribe(&(traffic.idle_filters)(), Service::Qos0, &mut scratch)?;

        let (mut clients, mut sources, mut sinks) = (Vec::new(), Vec::new(), Vec::new());
        for n in 0..traffic.lanes * traffic.publishers {
            clients.push(Client::connect(endpoint, &format!("pub{n}"), Service::Qos0, &mut scratch)?);
            sources.push(Source::new(traffic, endpoint.protocol, n));
        }
        for n in 0..traffic.lanes * traffic.subscribers {
            let lane = n / traffic.subscribers;
            let mut client = Client::connect(far, &format!("sub{n}"), traffic.service, &mut scratch)?;
            client.subscribe(&(traffic.filters)(n), traffic.service, &mut scratch)?;
            clients.push(client);
            sinks.push(Sink::new(traffic, lane));
        }
        let poll = Poll::new()?;
        for (n, client) in clients.iter_mut().enumerate() {
            client.join(poll.registry(), Token(n))?;
        }
        // A small batch of events keeps the publishers writing while subscribers are read.
        let events = Events::with_capacity(64);
        Ok(Self { traffic, poll, events, scratch, clients, sources, sinks, _idler: idler })
    }

    /// Publishes for `length`, waits for all that is owed, and returns the number of deliveries.
    fn run(&mut self, length: Duration) -> Result<usize> {
        let end = Instant::now() + length;
        let mut writes = 0;
        while Instant::now() < end {
            writes += self.fill_windows()?;
            self.receive()?;
        }
        while self.owed() > 0 {
            self.receive()?;
        }
        ensure!(self.sources.iter().all(Source::balances), Fault::Lost);
        Ok(writes * self.traffic.batch * self.traffic.copies())
    }

    fn fill_windows(&mut self) -> Result<usize> {
        let mut writes = 0;
        for (source, client) in self.sources.iter_mut().zip(&mut self.clients) {
            while let Some(frames) = source.next_write(self.traffic) {
                client.send(frames)?;
                writes += 1;
            }
        }
        Ok(writes)
    }

    fn receive(&mut self) -> Result<()> {
        self.poll.poll(&mut self.events, Some(PATIENCE))?;
        if self.events.is_empty() {
            let owed = self.owed();
            return Err(Fault::Stalled).context(format!("{owed} deliveries and acknowledgements never came"));
        }
        for event in &self.events {
            let Token(n) = event.token();
            let (client, sources) = (&mut self.clients[n], &mut self.sources[..]);
            match n.checked_sub(sources.len()).map(|n| &mut self.sinks[n]) {
                Some(sink) => client.on_ready(&mut self.scratch, |frame| match frame {
                    Frame::Message(payload) => sink.deliver(payload, sources),
                    _ => Ok(()),
                })?,
                None => client.on_ready(&mut self.scratch, |frame| match frame {
                    Frame::Acknowledgement => sources[n].acknowledge(),
                    _ => Ok(()),
                })?,
            }
            ensure!(!event.is_read_closed(), Fault::Disconnected);
        }
        Ok(())
    }

    fn owed(&self) -> usize {
        self.sources.iter().map(|source| source.deliveries_owed + source.acknowledgements_owed).sum()
    }
}
