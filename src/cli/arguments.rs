//! The flags and commands. The help text, the manual pages and the completions all come from here.

use std::net::SocketAddr;
use std::num::NonZeroU32;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Parser, Subcommand};
use clap_complete::Shell;
use tracing::level_filters::LevelFilter;

/// An MQTT broker that routes on 16-bit addresses
///
/// With no command it serves until SIGTERM or Ctrl-C. SIGHUP reloads certificates, users, ACLs and chains.
/// With no configuration it admits anonymous clients on loopback port 1883.
#[derive(Parser)]
#[command(name = "topic16", version, disable_help_subcommand = true)]
pub struct Arguments {
    /// The configuration, in TOML
    #[arg(short, long, value_name = "FILE", env = "TOPIC16_CONFIG", global = true)]
    pub config: Option<PathBuf>,

    /// Serve plain MQTT here, in place of the configured listeners [default: 127.0.0.1:1883]
    #[arg(long, value_name = "ADDR", env = "TOPIC16_LISTEN")]
    pub listen: Option<SocketAddr>,

    /// Serve metrics, health and status here [default: 127.0.0.1:9883]
    #[arg(long, value_name = "ADDR")]
    pub http: Option<SocketAddr>,

    /// Keep sessions and retained messages here [default: ~/.local/state/topic16]
    #[arg(long, value_name = "DIR")]
    pub data_dir: Option<PathBuf>,

    /// The least urgent events to log
    #[arg(long, value_name = "LEVEL", env = "TOPIC16_LOG", default_value = "info", ignore_case = true)]
    #[arg(value_parser = PossibleValuesParser::new(["error", "warn", "info", "debug", "trace"])
        .try_map(|level| level.parse::<LevelFilter>()))]
    pub log: LevelFilter,

    #[command(subcommand)]
    pub command: Option<Command>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Validate the configuration and the files it names, and print the pinned addresses
    Check,

    /// Show a running broker's clients, routes and drops
    Status {
        /// The broker's HTTP address [default: the configured one]
        #[arg(long, value_name = "ADDR")]
        http: Option<SocketAddr>,
    },

    /// Add a user to a password file, or change a password
    ///
    /// On a terminal it asks for the password twice. Otherwise it reads one line of standard input.
    Passwd {
        /// The password file, which is created if need be
        file: PathBuf,
        /// The user's name
        user: String,
        /// Rounds of PBKDF2; more make a stolen file harder to crack, and each login slower
        #[arg(long, value_name = "N", default_value = "1000")]
        iterations: NonZeroU32,
    },

    /// Print a completion script
    Completions {
        /// The shell that will read it
        shell: Shell,
    },

    /// Write the manual pages
    Man {
        /// The directory to write them into
        #[arg(value_name = "DIR")]
        directory: PathBuf,
    },
}
