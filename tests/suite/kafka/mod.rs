//! `builtin:kafka` against librdkafka's mock cluster. tests/interop/kafka has what only a real broker can show.

mod acceptance;
mod cluster;
mod config;
mod destination;
mod gate;
#[cfg(feature = "arrow")]
mod held;
mod logins;
mod ranges;
mod source;
mod wording;

use std::fs::{self, File};
use std::process::Child;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::{Folder, Ran, eventually};

/// A run in the background, which is killed if its test fails.
struct Running<'a> {
    child: Child,
    folder: &'a Folder,
    log: String,
}

impl<'a> Running<'a> {
    fn start(folder: &'a Folder, name: &str, pipelines: &[Value], arguments: &[&str]) -> Self {
        let (file, log) = (format!("{name}.yaml"), format!("{name}.log"));
        folder.write(&file, json!({"version": "2.2", "pipelines": pipelines}).to_string());
        let mut command = folder.schemaduct(&["run", &file, "--state-dir", &format!("{name}.state")]);
        command.args(arguments).stderr(File::create(folder.path(&log)).unwrap());
        Self { child: command.spawn().unwrap(), folder, log }
    }

    #[track_caller]
    fn wait_for_log(&self, text: &str) {
        eventually(|| self.folder.text(&self.log).contains(text));
    }

    #[track_caller]
    fn wait(mut self) -> Ran {
        eventually(|| self.child.try_wait().unwrap().is_some());
        Ran { status: self.child.wait().unwrap().code(), stdout: Vec::new(), stderr: self.folder.text(&self.log) }
    }

    #[track_caller]
    fn stop(self) -> Ran {
        kill_process(Pid::from_child(&self.child), Signal::TERM).unwrap();
        self.wait()
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

#[track_caller]
fn drain(folder: &Folder, pipelines: &[Value]) -> Ran {
    Running::start(folder, "drain", pipelines, &["--drain"]).wait()
}

/// `source` and `destination` are a plugin and its settings.
fn pipeline(id: &str, source: (&str, Value), destination: (&str, Value)) -> Value {
    json!({"id": id, "connectors": [
        {"id": "in", "type": "source", "plugin": source.0, "settings": source.1},
        {"id": "out", "type": "destination", "plugin": destination.0, "settings": destination.1},
    ]})
}

fn kafka(servers: &str, mut settings: Value) -> (&'static str, Value) {
    settings["servers"] = servers.into();
    ("builtin:kafka", settings)
}

fn from_file(path: &str) -> (&'static str, Value) {
    ("builtin:file", json!({"path": path, "follow": false}))
}

fn to_file(path: &str) -> (&'static str, Value) {
    ("builtin:file", json!({"path": path, "sdk.record.format": "payload"}))
}

/// The numbers on the whole lines of a file that may still be growing, sorted.
fn numbers(folder: &Folder, name: &str) -> Vec<usize> {
    let text = fs::read_to_string(folder.path(name)).unwrap_or_default();
    let whole = text.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n'));
    let mut numbers: Vec<_> = whole.map(|line| line.parse().unwrap()).collect();
    numbers.sort_unstable();
    numbers
}
