//! Counts what did not cross the link, and says so without flooding the console.

use alloc::collections::BTreeMap;

use xinu_rules::link::Loss;

use crate::console::remark;

#[derive(Default)]
pub struct Losses(BTreeMap<Loss, u64>);

impl Losses {
    /// Reports the first loss of a kind, and then each time that the count gains a digit.
    pub fn add(&mut self, loss: Loss, count: u64) {
        if count == 0 {
            return;
        }
        let total = self.0.entry(loss).or_default();
        let digits = total.checked_ilog10();
        *total += count;
        if total.checked_ilog10() != digits {
            remark(format_args!("link: {loss}: {total} so far"));
        }
    }

    pub fn report_totals(&self) {
        for (loss, total) in &self.0 {
            remark(format_args!("link: {loss}: {total} in all"));
        }
    }
}
