//! What a run measures, and how each figure is written.

use std::fmt;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Figure {
    PerCpuSecond,
    PerSecond,
    Connections,
    Subscriptions,
    Visits,
    CostOverEmpty,
    /// CPU time over elapsed time.
    BrokerBusy,
    GeneratorBusy,
    MedianLatency,
    TailLatency,
    Ping,
    BytesPerConnection,
    IdleBytes,
    StageOverRelay,
    StartUp,
    Scrape,
    Status,
    Join,
    SubscribeInSmallStore,
    SubscribeInLargeStore,
}

/// The figures of one run. Times are in seconds.
pub struct Readings(pub Vec<(Figure, f64)>);

impl Figure {
    pub fn label(self) -> &'static str {
        match self {
            Self::PerCpuSecond => "deliveries a CPU second",
            Self::PerSecond => "deliveries a second",
            Self::Connections => "connections a CPU second",
            Self::Subscriptions => "subscriptions a CPU second",
            Self::Visits => "visits a CPU second",
            Self::CostOverEmpty => "CPU time ÷ an empty broker's",
            Self::IdleBytes => "memory",
            Self::Scrape => "`/metrics`",
            Self::Status => "`status`",
            Self::BrokerBusy => "cores for the broker",
            Self::GeneratorBusy => "for the generator",
            Self::MedianLatency => "one way, median",
            Self::TailLatency => "one way, p99",
            Self::Ping => "a ping, p99",
            Self::BytesPerConnection => "memory a connection",
            Self::Join => "joining",
            Self::StageOverRelay => "CPU time ÷ a relay's",
            Self::StartUp => "start-up",
            Self::SubscribeInSmallStore => "100 matches in 1,000",
            Self::SubscribeInLargeStore => "100 matches in 1,000,000",
        }
    }

    /// Whether more is better.
    pub fn is_rate(self) -> bool {
        matches!(
            self,
            Self::PerCpuSecond | Self::PerSecond | Self::Connections | Self::Subscriptions | Self::Visits
        )
    }

    /// `value` to three digits, with its unit.
    pub fn show(self, value: f64) -> String {
        let unit = match self {
            Self::BrokerBusy | Self::GeneratorBusy | Self::StageOverRelay | Self::CostOverEmpty => {
                return format!("{value:.2}");
            }
            _ if self.is_rate() => "",
            Self::BytesPerConnection | Self::IdleBytes => "B",
            _ => "s",
        };
        let prefixes = [(1e6, "M"), (1e3, "k"), (1.0, ""), (1e-3, "m"), (1e-6, "µ")];
        let (scale, prefix) = prefixes.into_iter().find(|(scale, _)| value >= *scale).unwrap_or((1.0, ""));
        let value = value / scale;
        let decimals = usize::from(value < 100.0) + usize::from(value < 10.0);
        format!("{value:.decimals$} {prefix}{unit}").trim_end().into()
    }
}

impl Readings {
    pub fn get(&self, wanted: Figure) -> Option<f64> {
        self.0.iter().find(|(figure, _)| *figure == wanted).map(|(_, value)| *value)
    }
}

impl fmt::Display for Readings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts =
            self.0.iter().map(|(figure, value)| format!("{} {}", figure.show(*value), figure.label()));
        f.write_str(&parts.collect::<Vec<_>>().join("; "))
    }
}

/// The sample that `fraction` of the samples lie below. There must be at least one.
pub fn quantile(samples: &mut [f64], fraction: f64) -> f64 {
    samples.sort_by(f64::total_cmp);
    let at = (samples.len() - 1) as f64 * fraction;
    samples[at.floor() as usize].midpoint(samples[at.ceil() as usize])
}
