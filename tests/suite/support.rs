//! Runs the binary in a folder of its own.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use serde_json::{Value, json};
use tempfile::TempDir;

/// A temporary working directory.
pub(crate) struct Folder(TempDir);

/// A run that has ended.
#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) status: Option<i32>,
    pub(crate) stdout: Vec<u8>,
    pub(crate) stderr: String,
}

/// What the probe has measured of itself.
pub(crate) struct Report {
    pub(crate) allocations: u64,
    /// Known on Linux only.
    pub(crate) resident_mib: Option<u64>,
}

/// A pipeline from the file `in` to the file `out`, in the `payload` format.
#[derive(Clone)]
pub(crate) struct Pipeline(Value);

impl Folder {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    pub(crate) fn append(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        let mut file = File::options().append(true).create(true).open(self.path(name)).unwrap();
        file.write_all(content.as_ref()).unwrap();
        self
    }

    pub(crate) fn rename(&self, from: &str, to: &str) {
        fs::rename(self.path(from), self.path(to)).unwrap();
    }

    /// Waits until the file holds just this.
    #[track_caller]
    pub(crate) fn wait_for(&self, name: &str, text: &str) {
        eventually(|| fs::read(self.path(name)).is_ok_and(|bytes| bytes == text.as_bytes()));
    }

    pub(crate) fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub(crate) fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    pub(crate) fn json_lines(&self, name: &str) -> Vec<Value> {
        self.text(name).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The `schemaduct` command.
    pub(crate) fn schemaduct(&self, arguments: &[&str]) -> Command {
        self.command(env!("CARGO_BIN_EXE_schemaduct-under-test"), arguments)
    }

    /// The command with the processors of bin/probe.rs.
    pub(crate) fn probe(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_schemaduct-probe"), arguments);
        command.env("PROBE_REPORT", "report");
        command
    }

    /// Runs `pipeline` in the probe, with `input` as the file `in`.
    pub(crate) fn run(&self, pipeline: &Pipeline, input: impl AsRef<[u8]>) -> Ran {
        self.write("in", input).write("p.yaml", pipeline.text());
        Ran::of(&mut self.probe(&["run", "p.yaml", "--drain", "--from-start"]))
    }

    /// Starts `pipeline` in the probe, with more `arguments`.
    pub(crate) fn start(&self, pipeline: &Pipeline, arguments: &[&str]) -> Running {
        Running::spawn(self.write("p.yaml", pipeline.text()).probe(&["run", "p.yaml"]).args(arguments))
    }

    /// The report of the latest run of the probe.
    pub(crate) fn report(&self) -> Report {
        let text = self.text("report");
        let (allocations, kib) = text.split_once(' ').unwrap();
        Report { allocations: allocations.parse().unwrap(), resident_mib: kib.parse().ok().map(|kib: u64| kib >> 10) }
    }

    fn command(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(self.0.path()).env_clear();
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }
}

impl Ran {
    pub(crate) fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    #[track_caller]
    pub(crate) fn succeeded(&self) -> &Self {
        assert_eq!(self.status, Some(0), "{}", self.stderr);
        self
    }

    /// Asserts the exit status, and that standard error has each of `texts` in it.
    #[track_caller]
    pub(crate) fn failed(&self, status: i32, texts: &[&str]) -> &Self {
        assert_eq!(self.status, Some(status), "{}", self.stderr);
        for text in texts {
            assert!(self.stderr.contains(text), "no {text:?} in:\n{}", self.stderr);
        }
        self
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        Self { status: output.status.code(), stdout: output.stdout, stderr: String::from_utf8(output.stderr).unwrap() }
    }
}

/// A process that has not ended yet. It is killed if a test fails first.
pub(crate) struct Running(Option<Child>);

impl Running {
    pub(crate) fn spawn(command: &mut Command) -> Self {
        Self(Some(command.stdin(Stdio::piped()).spawn().unwrap()))
    }

    pub(crate) fn child(&mut self) -> &mut Child {
        self.0.as_mut().unwrap()
    }

    pub(crate) fn send(&mut self, text: &str) {
        self.child().stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
    }

    pub(crate) fn signal(&mut self, signal: Signal) {
        kill_process(Pid::from_child(self.child()), signal).unwrap();
    }

    /// Waits for the process to end while its standard input is still open.
    pub(crate) fn ended(mut self) -> Ran {
        eventually(|| self.child().try_wait().unwrap().is_some());
        self.0.take().unwrap().wait_with_output().unwrap().into()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(child) = &mut self.0 {
            child.kill().and_then(|()| child.wait()).ok();
        }
    }
}

impl Pipeline {
    pub(crate) fn new() -> Self {
        Self(json!({
            "id": "p",
            "connectors": [
                {"id": "in", "type": "source", "plugin": "builtin:file", "settings": {"path": "in"}},
                {"id": "out", "type": "destination", "plugin": "builtin:file",
                 "settings": {"path": "out", "sdk.record.format": "payload"}},
            ],
            "processors": [],
        }))
    }

    pub(crate) fn source(mut self, key: &str, value: &str) -> Self {
        self.0["connectors"][0]["settings"][key] = value.into();
        self
    }

    pub(crate) fn destination(mut self, key: &str, value: &str) -> Self {
        self.0["connectors"][1]["settings"][key] = value.into();
        self
    }

    /// Adds a source or a destination.
    pub(crate) fn connector(mut self, connector: Value) -> Self {
        self.0["connectors"].as_array_mut().unwrap().push(connector);
        self
    }

    /// Adds a processor, with the ID `step1`, `step2` and so on.
    pub(crate) fn step(mut self, plugin: &str, settings: Value) -> Self {
        let steps = self.0["processors"].as_array_mut().unwrap();
        steps.push(json!({"id": format!("step{}", steps.len() + 1), "plugin": plugin, "settings": settings}));
        self
    }

    /// Sets the condition of the latest processor.
    pub(crate) fn when(mut self, condition: &str) -> Self {
        self.0["processors"].as_array_mut().unwrap().last_mut().unwrap()["condition"] = condition.into();
        self
    }

    /// Sets the workers of the first processor.
    pub(crate) fn workers(mut self, workers: usize) -> Self {
        self.0["processors"][0]["workers"] = workers.into();
        self
    }

    pub(crate) fn dead_letters(mut self, path: &str, size: u64, threshold: u64) -> Self {
        self.0["dead-letter-queue"] = json!({
            "plugin": "builtin:file", "settings": {"path": path}, "window-size": size, "window-nack-threshold": threshold,
        });
        self
    }

    pub(crate) fn text(&self) -> String {
        json!({"version": "2.2", "pipelines": [self.0]}).to_string()
    }
}

/// The side of a terminal that a person reads and types on, and the device that a program is given.
pub(crate) fn pseudoterminal() -> (File, File) {
    let screen = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
    grantpt(&screen).and_then(|()| unlockpt(&screen)).unwrap();
    let device = File::options().read(true).write(true).open(ptsname(&screen, []).unwrap().to_str().unwrap()).unwrap();
    (screen.into(), device)
}

/// What `command` shows with a terminal as its standard error, and if it `has_stdout` as its standard output too.
pub(crate) fn on_terminal(mut command: Command, has_stdout: bool) -> String {
    let (mut screen, terminal) = pseudoterminal();
    let stdout = if has_stdout { terminal.try_clone().unwrap().into() } else { Stdio::null() };
    let mut child = command.env("TERM", "xterm").stdout(stdout).stderr(terminal).spawn().unwrap();
    drop(command);
    let mut shown = Vec::new();
    // Reading ends with an error once the last writer has gone.
    screen.read_to_end(&mut shown).ok();
    child.wait().unwrap();
    String::from_utf8(shown).unwrap()
}

/// The path of one of the repository's files.
pub(crate) fn repository(name: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("..").join(name)
}

/// Messages in the framing `length-prefixed`.
pub(crate) fn length_prefixed<M: AsRef<[u8]>>(messages: impl IntoIterator<Item = M>) -> Vec<u8> {
    let frame = |message: &[u8]| [&u32::try_from(message.len()).unwrap().to_be_bytes(), message].concat();
    messages.into_iter().map(|message| frame(message.as_ref())).collect::<Vec<_>>().concat()
}

/// A line for each of the numbers below `count`.
pub(crate) fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|number| line(number) + "\n").collect()
}

/// Waits for something that another process is about to do.
#[track_caller]
pub(crate) fn eventually(mut has_happened: impl FnMut() -> bool) {
    let start = Instant::now();
    while !has_happened() {
        assert!(start.elapsed() < Duration::from_secs(60), "it never happened");
        std::thread::sleep(Duration::from_millis(5));
    }
}
