//! The threads that serve connections: one for as long as it keeps up, and a pool beyond that.
//!
//! Handing a message from one thread to another costs more than routing it, so a load that fits on one
//! thread is cheapest there. A connection moves when it next has something to do.

use std::{
    io,
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::{Duration, Instant},
};

use rustix::time::{ClockId, clock_gettime};
use tokio::runtime::{Builder, Handle, Runtime};

use super::coalescing;

const TICK: Duration = Duration::from_millis(100);
/// Loads, in cores. The pool is tried when the lead thread is full.
const FULL: f64 = 0.9;
/// It is kept if it gets this far, which it cannot where other processes have the other cores.
const PAYS: f64 = 1.4;
/// It is left after `CALM_TICKS` below this.
const CALM: f64 = 0.8;
const CALM_TICKS: u32 = 20;
/// The pause after a trial that did not pay doubles between these.
const SHORTEST_PAUSE: u32 = 10;
const LONGEST_PAUSE: u32 = 80;

static LEAD: OnceLock<Handle> = OnceLock::new();
static POOL: OnceLock<Runtime> = OnceLock::new();
static IS_POOL_IN_USE: AtomicBool = AtomicBool::new(false);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Home {
    /// The thread that also accepts connections and keeps time.
    Lead,
    Pool,
}

#[derive(Debug, Clone, Copy)]
enum Shift {
    Lead { wait: u32, next_pause: u32 },
    Trial { pause: u32 },
    Pool { calm_ticks: u32 },
}

/// The lead runtime, which the caller's thread drives. A process has one.
pub fn start(workers: usize) -> io::Result<Runtime> {
    let lead = build(&mut Builder::new_current_thread())?;
    LEAD.get_or_init(|| lead.handle().clone());
    if workers > 1 {
        lead.spawn(follow_load(workers));
    }
    Ok(lead)
}

impl Home {
    /// Where connections belong at present.
    #[inline]
    pub fn now() -> Self {
        if IS_POOL_IN_USE.load(SeqCst) { Self::Pool } else { Self::Lead }
    }

    /// Calls connections here. The pool's threads start when they are first needed.
    pub fn call(self, workers: usize) -> io::Result<()> {
        if self == Self::Pool && POOL.get().is_none() {
            let pool = build(Builder::new_multi_thread().worker_threads(workers))?;
            POOL.get_or_init(|| pool);
        }
        IS_POOL_IN_USE.store(self == Self::Pool, SeqCst);
        Ok(())
    }

    pub fn runtime(self) -> &'static Handle {
        let handle = if self == Self::Pool { POOL.get().map(Runtime::handle) } else { LEAD.get() };
        handle.expect("a runtime starts before connections are called to it")
    }
}

fn build(builder: &mut Builder) -> io::Result<Runtime> {
    builder.on_thread_park(coalescing::before_idling).enable_all().build()
}

/// Runs on the lead thread.
async fn follow_load(workers: usize) {
    let mut shift = Shift::RESTED;
    loop {
        let clock = if shift.home() == Home::Lead { ClockId::ThreadCPUTime } else { ClockId::ProcessCPUTime };
        let used = || Duration::try_from(clock_gettime(clock)).unwrap_or_default();
        let (started, used_before) = (Instant::now(), used());
        tokio::time::sleep(TICK).await;
        shift = shift.after(used().saturating_sub(used_before).div_duration_f64(started.elapsed()));
        if shift.home() != Home::now() {
            tracing::debug!("connections move to {:?}", shift.home());
            if let Err(error) = shift.home().call(workers) {
                tracing::warn!("cannot start more workers: {error}; one serves all clients");
                shift = Shift::Lead { wait: LONGEST_PAUSE, next_pause: LONGEST_PAUSE };
            }
        }
    }
}

impl Shift {
    const RESTED: Self = Self::Lead { wait: 0, next_pause: SHORTEST_PAUSE };

    fn home(self) -> Home {
        if matches!(self, Self::Lead { .. }) { Home::Lead } else { Home::Pool }
    }

    fn after(self, load: f64) -> Self {
        match self {
            Self::Lead { wait: wait @ 1.., next_pause } => Self::Lead { wait: wait - 1, next_pause },
            Self::Lead { next_pause, .. } if load >= FULL => Self::Trial { pause: next_pause },
            Self::Lead { .. } if load >= CALM => self,
            Self::Trial { pause } if load < PAYS => {
                Self::Lead { wait: pause, next_pause: LONGEST_PAUSE.min(2 * pause) }
            }
            Self::Trial { .. } | Self::Pool { .. } if load >= CALM => Self::Pool { calm_ticks: 0 },
            Self::Pool { calm_ticks } if calm_ticks < CALM_TICKS => Self::Pool { calm_ticks: calm_ticks + 1 },
            _ => Self::RESTED,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs 1,000 ticks of a load that takes `on_lead` cores there and `on_pool` cores in the pool.
    fn ticks_in_pool(shift: &mut Shift, on_lead: f64, on_pool: f64) -> usize {
        let is_in_pool = |_: &usize| {
            *shift = shift.after(if shift.home() == Home::Lead { on_lead } else { on_pool });
            shift.home() == Home::Pool
        };
        (0..1000).filter(is_in_pool).count()
    }

    #[test]
    fn the_pool_serves_only_a_load_that_one_thread_cannot_and_more_can() {
        let shift = &mut { Shift::RESTED };
        assert_eq!(ticks_in_pool(shift, 0.85, 2.0), 0);
        assert_eq!(ticks_in_pool(shift, 1.0, 1.1), 15, "trials grow rare");
        assert!(ticks_in_pool(shift, 1.0, 2.0) >= 1000 - LONGEST_PAUSE as usize);
        assert_eq!(ticks_in_pool(shift, 1.0, 1.1), 1000, "having paid, it stays for a smaller load");
        assert_eq!(ticks_in_pool(shift, 0.5, 0.6), CALM_TICKS as usize);
    }
}
