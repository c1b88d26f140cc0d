//! The side-by-side load test: runs each shape against topic16 and its peers in turn, and prints
//! a table of medians. docs/performance.md has the method.

mod broker;
mod chart;
mod client;
mod fault;
mod figure;
mod probe;
mod report;
mod shapes;
mod traffics;

use std::{path::PathBuf, process::ExitCode, time::Duration};

use anyhow::Result;
use clap::{Parser, builder::PossibleValuesParser};

use broker::{Kind, Launcher};
use report::{Outcome, Report};
use shapes::{SHAPES, Shape};

/// Measures topic16 beside the other brokers that are installed.
#[derive(Parser)]
#[command(bin_name = "cargo bench --bench load --")]
struct Options {
    /// The shapes to run [default: all]
    #[arg(value_parser = PossibleValuesParser::new(SHAPES.iter().map(|shape| shape.name)))]
    shapes: Vec<String>,
    /// The peers to run [default: those installed]
    #[arg(long, value_delimiter = ',')]
    peers: Option<Vec<Kind>>,
    /// Run no peer
    #[arg(long, conflicts_with = "peers")]
    alone: bool,
    /// Runs of each shape on each broker
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
    /// The measured length of a run
    #[arg(long, default_value = "0.5", value_parser = seconds)]
    seconds: Duration,
    /// Also draw the rates, over the fastest peer's, in this SVG file
    #[arg(long)]
    chart: Option<PathBuf>,
    /// The topic16 binary [default: the one just built]
    #[arg(long, default_value = env!("CARGO_BIN_EXE_topic16"), hide_default_value = true)]
    topic16: PathBuf,
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<ExitCode> {
    // `cargo test --all-targets` runs this program too, but only `cargo bench` passes the flag.
    if !std::env::args().any(|argument| argument == "--bench") {
        return Ok(ExitCode::SUCCESS);
    }
    let options = Options::parse();
    let peers = if options.alone { Some(&[][..]) } else { options.peers.as_deref() };
    let launcher = Launcher::new(&options.topic16, peers)?;
    let is_default = |shape: &Shape| cfg!(feature = "mesh") || !shape.probe.needs_mesh();
    let chosen = |shape: &&Shape| {
        (options.shapes.is_empty() && is_default(shape)) || options.shapes.iter().any(|n| n == shape.name)
    };

    let mut report = Report::default();
    for shape in SHAPES.iter().filter(chosen) {
        report.add(shape, contest(shape, &launcher, &options));
    }
    print!("{report}");
    if let Some(file) = &options.chart {
        std::fs::write(file, chart::draw(&report.leads()))?;
    }
    Ok(if report.topic16_failed() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// Takes the brokers in turn within each round, so that a drift in the machine's speed meets them all.
fn contest(shape: &Shape, launcher: &Launcher, options: &Options) -> Vec<Outcome> {
    let entrants = [Kind::Topic16].iter().chain(shape.rivals).filter(|kind| launcher.has(**kind));
    let mut outcomes: Vec<_> = entrants.map(|kind| Outcome::new(*kind)).collect();
    for round in 1..=options.rounds {
        for outcome in outcomes.iter_mut().filter(|outcome| !outcome.failed()) {
            let run = launcher.start(outcome.kind, shape.setup).and_then(|mut broker| {
                shape.probe.run(&mut broker, options.seconds).map_err(|e| broker.explain(e))
            });
            match &run {
                Ok(readings) => eprintln!("{} {round}, {}: {readings}", shape.name, outcome.kind),
                Err(error) => eprintln!("{} {round}, {}: {error:#}", shape.name, outcome.kind),
            }
            outcome.record(run);
        }
    }
    outcomes
}

fn seconds(text: &str) -> Result<Duration> {
    let length = Duration::try_from_secs_f64(text.parse()?)?;
    anyhow::ensure!(!length.is_zero(), "a run needs some time");
    Ok(length)
}
