//! Runs that do not end by themselves: pipes, followed files and signals.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::ExitStatusExt;

use rustix::process::Signal;
use serde_json::json;

use crate::support::{Folder, Pipeline, Running, eventually, lines};

fn start(folder: &Folder, pipeline: &Pipeline) -> Running {
    Running::spawn(&mut folder.write("p.yaml", pipeline.text()).probe(&["run", "p.yaml"]))
}

fn has_output(folder: &Folder, text: &str) -> bool {
    fs::read(folder.path("out")).is_ok_and(|bytes| bytes == text.as_bytes())
}

#[test]
fn a_lone_record_is_not_held_back_and_a_signal_ends_the_wait() {
    for signal in [Signal::INT, Signal::TERM] {
        let folder = Folder::new();
        let mut running = start(&folder, &Pipeline::new().source("path", "-"));
        running.send("one\ntw");
        eventually(|| has_output(&folder, "one\n"));
        running.send("o\n");
        eventually(|| has_output(&folder, "one\ntwo\n"));
        running.signal(signal);
        running.ended().succeeded();
    }
}

#[test]
fn a_failure_ends_the_run_while_the_source_waits() {
    let folder = Folder::new();
    let mut running = start(&folder, &Pipeline::new().source("path", "-").step("test.shout", json!({})));
    running.send("a\n");
    eventually(|| has_output(&folder, "A\n"));
    running.send("bad\n");
    running.ended().failed(1, &["line 2 "]);
}

#[test]
fn a_followed_file_is_read_as_it_grows_until_it_is_truncated() {
    let folder = Folder::new();
    let running = start(folder.write("in", "one\ntw"), &Pipeline::new());
    eventually(|| has_output(&folder, "one\n"));
    File::options().append(true).open(folder.path("in")).unwrap().write_all(b"o\n").unwrap();
    eventually(|| has_output(&folder, "one\ntwo\n"));
    folder.write("in", "");
    assert!(running.ended().failed(1, &["truncated"]).stderr.matches("waiting for").count() <= 1);
}

#[test]
fn a_signal_finishes_what_is_in_flight() {
    let (folder, input) = (Folder::new(), lines(1_000_000, |n| n.to_string()));
    let mut running = start(folder.write("in", &input), &Pipeline::new().destination("path", "-"));
    let mut stdout = BufReader::new(running.child().stdout.take().unwrap());
    stdout.fill_buf().unwrap();
    running.signal(Signal::TERM);
    let mut log = BufReader::new(running.child().stderr.take().unwrap()).lines();
    assert!(log.any(|line| line.unwrap().contains("in flight")));
    let output = std::io::read_to_string(stdout).unwrap();
    running.ended().succeeded();
    assert!(output.ends_with('\n') && input.starts_with(&output) && output.len() < input.len());
}

#[test]
fn a_second_signal_ends_a_run_that_cannot_finish() {
    let folder = Folder::new();
    let pipeline = Pipeline::new().step("test.shout", json!({"times": 500_000})).destination("path", "-");
    let mut running = start(folder.write("in", "a\n"), &pipeline);
    let mut stdout = BufReader::new(running.child().stdout.take().unwrap());
    stdout.fill_buf().unwrap();
    running.signal(Signal::INT);
    let mut log = BufReader::new(running.child().stderr.take().unwrap()).lines();
    assert!(log.any(|line| line.unwrap().contains("second signal")));
    running.signal(Signal::INT);
    eventually(|| running.child().try_wait().unwrap().is_some());
    assert_eq!(running.child().wait().unwrap().signal(), Some(Signal::INT.as_raw()));
}

#[test]
fn a_closed_pipe_ends_the_run_quietly() {
    let folder = Folder::new();
    let mut running = start(&folder, &Pipeline::new().source("path", "-").destination("path", "-"));
    drop(running.child().stdout.take());
    // Another test's child can hold the pipe open for a moment, between its fork and its exec.
    eventually(|| running.child().stdin.as_mut().unwrap().write_all(b"a\n").is_err());
    let ran = running.ended();
    assert_eq!((ran.status, &*ran.stderr, &*ran.stdout), (Some(0), "", &[][..]));
}
