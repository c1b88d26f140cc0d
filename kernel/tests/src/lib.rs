//! Runs `kernel/run` and its peers as child processes, and reads what they print.

use std::{
    env,
    io::{self, BufRead, BufReader, Write},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::mpsc::{self, Receiver, RecvTimeoutError},
    thread,
    time::Duration,
};

/// How long a child may be silent. Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

/// A path under `kernel/`.
pub fn path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(relative)
}

/// `kernel/run`, with arguments relative to `kernel/`.
pub fn run(arguments: &[&str]) -> Command {
    let mut command = Command::new(path("run"));
    command.current_dir(path("")).args(arguments);
    command
}

/// A child whose standard output and error are read as one. It is killed when dropped.
pub struct Running {
    child: Child,
    lines: Receiver<String>,
}

impl Running {
    pub fn start(mut command: Command) -> Self {
        // Cargo describes this package to its tests. A build script that saw that would rebuild the broker.
        for (name, _) in env::vars_os() {
            if ["CARGO_PKG_", "CARGO_MANIFEST_"]
                .iter()
                .any(|&prefix| name.to_string_lossy().starts_with(prefix))
            {
                command.env_remove(name);
            }
        }
        let (reader, writer) = io::pipe().unwrap();
        command.stdin(Stdio::piped()).stderr(writer.try_clone().unwrap()).stdout(writer);
        let child = command.spawn().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            BufReader::new(reader).lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        Self { child, lines }
    }

    pub fn type_line(&mut self, line: &str) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    /// The next line, or none once the output has ended.
    #[track_caller]
    pub fn line(&mut self) -> Option<String> {
        let line = self.lines.recv_timeout(PATIENCE);
        assert_ne!(line, Err(RecvTimeoutError::Timeout), "the child has gone silent");
        line.ok()
    }

    /// Checks that exactly these lines come next.
    #[track_caller]
    pub fn expect(&mut self, lines: &[&str]) {
        for &expected in lines {
            assert_eq!(self.line().as_deref(), Some(expected));
        }
    }

    /// Skips to a line that holds `text`, and returns what follows that.
    #[track_caller]
    pub fn skip_to(&mut self, text: &str) -> String {
        let mut skipped = Vec::new();
        while let Some(line) = self.line() {
            if let Some((_, rest)) = line.split_once(text) {
                return rest.into();
            }
            skipped.push(line);
        }
        panic!("no {text:?} in {skipped:#?}");
    }

    pub fn end_input(&mut self) {
        self.child.stdin = None;
    }

    /// Ends the input, and returns the exit code and the rest of the output.
    #[track_caller]
    pub fn finish(mut self) -> (i32, String) {
        self.end_input();
        let mut output = String::new();
        while let Some(line) = self.line() {
            output += &(line + "\n");
        }
        (self.child.wait().unwrap().code().expect("an exit code"), output)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
