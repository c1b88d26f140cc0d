//! Collects the runs, and writes their medians as a Markdown table.

use std::fmt;

use anyhow::Result;

use crate::{
    broker::Kind,
    fault::Fault,
    figure::{Figure, Readings, quantile},
    shapes::{Shape, Target},
};

#[derive(Default)]
pub struct Report {
    contests: Vec<(&'static Shape, Vec<Outcome>)>,
}

/// How one broker did on one shape. One failed round voids the others.
pub struct Outcome {
    pub kind: Kind,
    rounds: Result<Vec<Readings>, Fault>,
}

impl Report {
    pub fn add(&mut self, shape: &'static Shape, outcomes: Vec<Outcome>) {
        self.contests.push((shape, outcomes));
    }

    pub fn topic16_failed(&self) -> bool {
        self.outcomes().any(|outcome| outcome.kind.is_topic16() && outcome.failed())
    }

    /// For each shape whose first figure is a rate, topic16's over the fastest peer's.
    pub fn leads(&self) -> Vec<(&str, f64)> {
        let leads = self.contests.iter().filter_map(|(shape, outcomes)| {
            let figure = Some(shape.goals.first()?.0).filter(|figure| figure.is_rate())?;
            Some((shape.name, ratio(outcomes, best_peer(outcomes, figure)?, figure)?))
        });
        leads.collect()
    }

    fn outcomes(&self) -> impl Iterator<Item = &Outcome> {
        self.contests.iter().flat_map(|(_, outcomes)| outcomes)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut kinds: Vec<_> = self.outcomes().map(|outcome| outcome.kind).collect();
        kinds.sort();
        kinds.dedup();
        let names: Vec<_> = kinds.iter().map(Kind::to_string).collect();
        writeln!(f, "| shape | figure | {} | ratio | target | result |", names.join(" | "))?;
        writeln!(f, "|---|---|{}--:|---|---|", "--:|".repeat(kinds.len()))?;
        for (shape, outcomes) in &self.contests {
            for &(figure, target) in shape.goals {
                write!(f, "| {} | {} |", shape.name, figure.label())?;
                for &kind in &kinds {
                    write!(
                        f,
                        " {} |",
                        outcome_of(outcomes, kind).map(|outcome| outcome.cell(figure)).unwrap_or_default()
                    )?;
                }
                writeln!(f, " {} |", judge(figure, target, outcomes).join(" | "))?;
            }
        }
        Ok(())
    }
}

impl Outcome {
    pub fn new(kind: Kind) -> Self {
        Self { kind, rounds: Ok(Vec::new()) }
    }

    pub fn record(&mut self, run: Result<Readings>) {
        match (run, &mut self.rounds) {
            (Ok(readings), Ok(rounds)) => rounds.push(readings),
            (Err(error), _) => self.rounds = Err(error.downcast().unwrap_or(Fault::Other)),
            (Ok(_), Err(_)) => {}
        }
    }

    pub fn failed(&self) -> bool {
        self.rounds.is_err()
    }

    fn values(&self, figure: Figure) -> Option<Vec<f64>> {
        self.rounds.as_ref().ok()?.iter().map(|readings| readings.get(figure)).collect()
    }

    fn median(&self, figure: Figure) -> Option<f64> {
        Some(quantile(&mut self.values(figure)?, 0.5))
    }

    fn cell(&self, figure: Figure) -> String {
        match self.rounds {
            Ok(_) => self.median(figure).map(|value| figure.show(value)).unwrap_or_default(),
            Err(fault) => fault.to_string(),
        }
    }
}

fn outcome_of(outcomes: &[Outcome], kind: Kind) -> Option<&Outcome> {
    outcomes.iter().find(|outcome| outcome.kind == kind)
}

/// The median of each round's own ratio, which a change in the machine's speed disturbs least.
fn ratio(outcomes: &[Outcome], rival: Kind, figure: Figure) -> Option<f64> {
    let values = |kind| outcome_of(outcomes, kind)?.values(figure);
    let rounds = values(Kind::Topic16)?.into_iter().zip(values(rival)?);
    Some(quantile(&mut rounds.map(|(ours, theirs)| ours / theirs).collect::<Vec<_>>(), 0.5))
}

fn best_peer(outcomes: &[Outcome], figure: Figure) -> Option<Kind> {
    let sign = if figure.is_rate() { 1.0 } else { -1.0 };
    let peers = outcomes.iter().filter(|outcome| !outcome.kind.is_topic16());
    let merits = peers.filter_map(|outcome| Some((outcome.kind, sign * outcome.median(figure)?)));
    merits.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(kind, _)| kind)
}

/// The ratio, target and result cells of a row.
fn judge(figure: Figure, target: Target, outcomes: &[Outcome]) -> [String; 3] {
    let ours = outcome_of(outcomes, Kind::Topic16).and_then(|outcome| outcome.median(figure));
    let over = |rival| ratio(outcomes, rival, figure);
    let (ratio, wanted, met) = match target {
        Target::None => return Default::default(),
        Target::Best => {
            let no_worse = if figure.is_rate() { Target::AtLeast } else { Target::AtMost };
            let peer = best_peer(outcomes, figure).unwrap_or(Kind::FlashMq);
            return judge(figure, no_worse(1.0, peer), outcomes);
        }
        Target::AtLeast(factor, rival) => {
            (over(rival), format!("≥ {factor} × {rival}"), over(rival).map(|ratio| ratio >= factor))
        }
        Target::AtMost(factor, rival) => {
            (over(rival), format!("≤ {factor} × {rival}"), over(rival).map(|ratio| ratio <= factor))
        }
        Target::Over(limit) => (None, format!("≥ {}", figure.show(limit)), ours.map(|ours| ours >= limit)),
        Target::Under(limit) => (None, format!("< {}", figure.show(limit)), ours.map(|ours| ours < limit)),
    };
    let result = match met {
        Some(true) => "met",
        Some(false) => "**missed**",
        None if ours.is_none() => "**failed**",
        None => "not compared",
    };
    [ratio.map(|ratio| format!("{ratio:.2}")).unwrap_or_default(), wanted, result.into()]
}
