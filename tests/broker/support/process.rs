//! A child process: its output line by line, its signals, and what it costs the machine.

use std::collections::HashSet;
use std::fs;
use std::io::{BufRead, BufReader, pipe};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use parking_lot::Mutex;
use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, kill_process, prlimit};

use super::{KIB, eventually};

/// Dropping one kills it, and shows the end of its output if the test is failing.
pub struct Process {
    child: Child,
    lines: Arc<Mutex<Vec<String>>>,
    reader: JoinHandle<()>,
}

impl Process {
    /// Starts `command` with its stdout and stderr gathered into one log.
    pub fn spawn(mut command: Command) -> Self {
        let (output, input) = pipe().unwrap();
        command.stdin(Stdio::null()).stdout(input.try_clone().unwrap()).stderr(input);
        let child = command.spawn().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
        let lines = Arc::new(Mutex::new(Vec::new()));
        let gathered = Arc::clone(&lines);
        let reader = thread::spawn(move || {
            for line in BufReader::new(output).split(b'\n').map_while(Result::ok) {
                gathered.lock().push(String::from_utf8_lossy(&line).into_owned());
            }
        });
        Self { child, lines, reader }
    }

    /// Every line so far.
    pub fn log(&self) -> Vec<String> {
        self.lines.lock().clone()
    }

    /// The lines so far that hold all of `words`.
    pub fn log_lines(&self, words: &[&str]) -> Vec<String> {
        let lines = self.lines.lock();
        lines.iter().filter(|line| words.iter().all(|word| line.contains(word))).cloned().collect()
    }

    /// Waits for the first line that holds all of `words`.
    #[track_caller]
    pub fn wait_for_log(&self, words: &[&str]) -> String {
        self.wait_for_logs(words, 1).swap_remove(0)
    }

    /// Waits until at least `count` lines hold all of `words`.
    #[track_caller]
    pub fn wait_for_logs(&self, words: &[&str], count: usize) -> Vec<String> {
        eventually(&format!("{count} log line(s) hold {words:?}"), || {
            self.reader.is_finished() || self.log_lines(words).len() >= count
        });
        let found = self.log_lines(words);
        assert!(found.len() >= count, "the process ended before it logged {words:?}");
        found
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).unwrap();
    }

    /// Waits until the process has ended and all its output is in the log.
    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        eventually("the process ends", || self.reader.is_finished());
        self.child.wait().unwrap()
    }

    /// Sets the soft limit of the running process. `None` lifts it again.
    pub fn limit(&self, resource: Resource, soft: Option<u64>) {
        let maximum = getrlimit(resource).maximum;
        prlimit(Some(self.pid()), resource, Rlimit { current: soft.or(maximum), maximum }).unwrap();
    }

    /// Resident memory, in bytes.
    pub fn rss(&self) -> usize {
        self.memory("VmRSS:")
    }

    /// The most resident memory that it has had, in bytes.
    pub fn peak_rss(&self) -> usize {
        self.memory("VmHWM:")
    }

    /// Address space in use, touched or not, in bytes.
    pub fn virtual_size(&self) -> usize {
        self.memory("VmSize:")
    }

    /// User and system time of all threads.
    pub fn cpu_time(&self) -> Duration {
        const TICK: Duration = Duration::from_millis(10);
        let stat = fs::read_to_string(self.proc("stat")).unwrap();
        let after_name = stat.rsplit_once(')').unwrap().1.split_whitespace();
        TICK * after_name.skip(11).take(2).map(|ticks| ticks.parse::<u32>().unwrap()).sum()
    }

    pub fn open_descriptors(&self) -> usize {
        fs::read_dir(self.proc("fd")).unwrap().count()
    }

    /// More workers open more descriptors, but no other socket.
    pub fn open_sockets(&self) -> usize {
        let targets =
            fs::read_dir(self.proc("fd")).unwrap().filter_map(|fd| fs::read_link(fd.ok()?.path()).ok());
        targets.filter(|target| target.to_string_lossy().starts_with("socket:")).collect::<HashSet<_>>().len()
    }

    fn memory(&self, field: &str) -> usize {
        let status = fs::read_to_string(self.proc("status")).unwrap();
        let value = status.lines().find_map(|line| line.strip_prefix(field)).expect("a living process");
        value.trim_end_matches("kB").trim().parse::<usize>().unwrap() * KIB
    }

    fn proc(&self, file: &str) -> String {
        format!("/proc/{}/{file}", self.child.id())
    }

    fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if thread::panicking() {
            let lines = self.log();
            let last = &lines[lines.len().saturating_sub(20)..];
            eprintln!("--- last output of process {}\n{}", self.child.id(), last.join("\n"));
        }
    }
}
