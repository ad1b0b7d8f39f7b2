//! Runs that do not end by themselves: pipes, followed files and signals.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::ExitStatusExt;

use rustix::process::Signal;
use serde_json::json;

use crate::support::{Folder, Pipeline, eventually, lines};

#[test]
fn a_lone_record_is_not_held_back_and_a_signal_ends_the_wait() {
    for signal in [Signal::INT, Signal::TERM] {
        let folder = Folder::new();
        let mut running = folder.start(&Pipeline::new().source("path", "-"), &[]);
        running.send("one\ntw");
        folder.wait_for("out", "one\n");
        running.send("o\n");
        folder.wait_for("out", "one\ntwo\n");
        running.signal(signal);
        running.ended().succeeded();
    }
}

#[test]
fn a_failure_ends_the_run_while_the_source_waits() {
    let folder = Folder::new();
    let mut running = folder.start(&Pipeline::new().source("path", "-").step("test.shout", json!({})), &[]);
    running.send("a\n");
    folder.wait_for("out", "A\n");
    running.send("bad\n");
    running.ended().failed(1, &["line 2 "]);
}

#[test]
fn a_followed_file_is_read_as_it_grows() {
    let folder = Folder::new();
    let mut running = folder.write("in", "one\ntw").start(&Pipeline::new(), &[]);
    folder.wait_for("out", "one\n");
    folder.append("in", "o\n");
    folder.wait_for("out", "one\ntwo\n");
    running.signal(Signal::TERM);
    assert!(running.ended().succeeded().stderr.matches("waiting for").count() <= 1);
}

#[test]
fn a_signal_finishes_what_is_in_flight() {
    let (folder, input) = (Folder::new(), lines(1_000_000, |n| n.to_string()));
    let mut running = folder.write("in", &input).start(&Pipeline::new().destination("path", "-"), &[]);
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
    let mut running = folder.write("in", "a\n").start(&pipeline, &[]);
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
    let mut running = folder.start(&Pipeline::new().source("path", "-").destination("path", "-"), &[]);
    drop(running.child().stdout.take());
    // Another test's child can hold the pipe open for a moment, between its fork and its exec.
    eventually(|| running.child().stdin.as_mut().unwrap().write_all(b"a\n").is_err());
    let ran = running.ended();
    assert_eq!((ran.status, &*ran.stderr, &*ran.stdout), (Some(0), "", &[][..]));
}
