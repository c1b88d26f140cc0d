//! How a client asks to be treated.

use crate::wire::nats::{Violation, decode::Connect};

#[derive(Debug, Clone, Copy)]
pub struct Options {
    /// Each operation is answered with +OK.
    pub verbose: bool,
    /// Publishing to an empty token, or to a wildcard other than a broadcast's, is answered with -ERR.
    pub pedantic: bool,
    pub echo: bool,
    pub headers: bool,
    /// A request that reaches nobody is answered with status 503.
    pub no_responders: bool,
}

impl Options {
    /// What holds for whatever CONNECT leaves out.
    pub const DEFAULT: Self =
        Self { verbose: true, pedantic: true, echo: true, headers: false, no_responders: false };

    pub fn changed_by(self, connect: &Connect) -> Result<Self, Violation> {
        let options = Self {
            verbose: connect.verbose.unwrap_or(self.verbose),
            pedantic: connect.pedantic.unwrap_or(self.pedantic),
            echo: connect.echo.unwrap_or(self.echo),
            headers: connect.headers.unwrap_or(self.headers),
            no_responders: connect.no_responders.unwrap_or(self.no_responders),
        };
        match connect.protocol {
            Some(protocol @ (..0 | 2..)) => Err(Violation::UnknownProtocol(protocol)),
            _ if options.no_responders && !options.headers => Err(Violation::NoRespondersWithoutHeaders),
            _ => Ok(options),
        }
    }
}
