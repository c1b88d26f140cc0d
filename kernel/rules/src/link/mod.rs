//! The link to an MQTT broker, as a state machine with no socket and no clock.

mod framer;
mod outbox;
mod session;
mod translate;

pub use outbox::{OUTBOX, Outbox};
pub use session::{Broken, Heard, Session};
pub use translate::Loss;
