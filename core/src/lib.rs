//! The routing core that the topic16 broker and kernel share: addresses, the names that stand for
//! them, and the subscription table. It has no I/O, no clock and no lock.
//!
//! ```
//! use topic16_core::{Names, Table, Topic16};
//!
//! let mut names = Names::default();
//! names.pin_group("house", 1)?;
//! names.pin_topic("temperature", 0x3F)?;
//!
//! let mut table = Table::<&str, ()>::default();
//! table.subscribe(names.lease("+/temperature").unwrap(), "logger", ())?;
//!
//! let mut heard = Vec::new();
//! table.dispatch(Topic16::from(0x013F), |_, subscriber, _| heard.push(*subscriber));
//! assert_eq!(heard, ["logger"]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![no_std]
#![forbid(unsafe_code)]
#![warn(missing_docs)]

extern crate alloc;

mod address;
mod dense_map;
mod names;
mod table;

pub use address::Topic16;
pub use dense_map::DenseMap;
pub use names::{ANY_GROUP, BROADCAST_GROUP, Names, PinError, split};
pub use table::{AddressFull, Subscribers, Table};
