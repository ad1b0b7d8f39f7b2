//! The protocol of a directory, interrupted at each of its steps. tests/interop/kafka/lake_soak.py does that on S3.

mod world;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use schemaduct_connectors::arrow::lake::{Folder, Lake, Store};
use schemaduct_pipeline::{OffsetSet, PartitionId};
use schemaduct_sdk::{Error, ErrorKind};
use tempfile::TempDir;
use walkdir::WalkDir;

use self::world::{Fault, World};

const LIFETIME: Duration = Duration::from_secs(1000);
const KILLED: &str = "killed";
const PARTITIONS: i32 = 2;
const OFFSETS: u64 = 3;
const STEPS: [&str; 12] =
    ["create", "discard", "finish", "list", "mark", "publish", "read", "remove", "stage", "staged", "touch", "write"];

/// A partition and an offset.
type Message = (i32, u64);

fn partition(partition: i32) -> PartitionId {
    PartitionId { cluster: "c".into(), topic: "t".into(), topic_id: "id".into(), partition }
}

fn all_messages() -> impl Iterator<Item = Message> {
    (0..PARTITIONS).flat_map(|partition| (0..OFFSETS).map(move |offset| (partition, offset)))
}

/// The thousands of syncs take no time in memory.
fn new_root() -> TempDir {
    TempDir::new_in("/dev/shm").or_else(|_| TempDir::new()).unwrap()
}

fn files(root: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = WalkDir::new(root).sort_by_file_name().into_iter().map(Result::unwrap);
    entries.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path)
}

/// What `**/*.parquet` matches.
fn table_files(root: &Path) -> Vec<PathBuf> {
    files(root).filter(|path| path.extension().is_some_and(|extension| extension == "parquet")).collect()
}

/// A file here is JSON, which does not parse unless it is complete.
fn rows(file: &Path) -> Vec<Message> {
    serde_json::from_slice(&fs::read(file).unwrap()).unwrap()
}

/// Commits the messages in two folders.
fn commit(lake: &mut Lake, messages: &[Message]) -> Result<(), Error> {
    messages.iter().for_each(|&(number, offset)| lake.offsets().insert(&partition(number), offset..offset + 1));
    let mut files = Vec::new();
    for (day, rows) in messages.chunks(messages.len().div_ceil(2)).enumerate() {
        let mut file = lake.create(&format!("t/day={day}"), "parquet")?;
        file.write_all(&serde_json::to_vec(rows).unwrap()).map_err(Error::failed)?;
        files.push(file.finish()?);
    }
    lake.commit(files)
}

/// Copies what the directory lacks, as a pipeline does. Says whether it has got to the end.
///
/// Writers differ in the partition that they begin with and in the size of their sets, so those overlap in part or not at all.
fn copy(world: &World, store: impl Store + 'static, writer: usize) -> bool {
    let outcome = Lake::open(store, LIFETIME).and_then(|mut lake| {
        let copied = lake.held().cloned().and_then(|held| {
            let lacks = |&(number, offset): &Message| !held.get(&partition(number)).contains(offset);
            let mut missing: Vec<_> = all_messages().filter(lacks).collect();
            missing.sort_by_key(|&(number, _)| (number + writer as i32) % PARTITIONS);
            missing.chunks(2 + writer).try_for_each(|set| {
                commit(&mut lake, set)?;
                let stored = world.messages();
                assert!(set.iter().all(|message| stored.contains(message)), "{set:?} are acknowledged, but not there");
                Ok(())
            })
        });
        copied.and(lake.close())
    });
    let is_expected = |error: &Error| error.kind() == ErrorKind::Conflict || error.to_string().contains(KILLED);
    outcome.inspect_err(|error| assert!(is_expected(error), "{error}")).is_ok()
}

/// Runs the writers to their end, and checks the table and that they have left only a checkpoint beside it.
fn run(writers: usize, choose: impl FnMut(&'static str) -> Fault + Send + 'static) {
    let root = new_root();
    let world = World::new(root.path(), choose);
    world.run(writers, |writer, process| copy(&world, process.store(), writer));
    assert_eq!(world.messages(), Vec::from_iter(all_messages()));

    let table = table_files(root.path());
    let (others, mut numbers) = (files(root.path()).filter(|file| !table.contains(file)), BTreeSet::new());
    for file in others {
        let name = file.strip_prefix(root.path().join("_schemaduct")).unwrap().to_str().unwrap();
        numbers.insert(name.split_once(".offsets.").unwrap_or_else(|| panic!("{name} is left")).0.to_owned());
        assert_eq!(file.metadata().unwrap().len(), 0);
    }
    assert_eq!(numbers.len(), 1);

    assert!(copy(&world, Folder::open(root.path(), false).unwrap(), 0));
    assert_eq!(table_files(root.path()), table, "reading the same messages again adds nothing");
}

#[test]
fn each_message_is_there_once_whichever_step_is_interrupted() {
    let interrupted = Arc::new(Mutex::new(Vec::new()));
    for (writers, fault) in [(1, Fault::Kill), (2, Fault::Stall(1)), (2, Fault::Repeat(1))] {
        for at in 0.. {
            let (before, record, mut steps) = (interrupted.lock().unwrap().len(), interrupted.clone(), 0..);
            run(writers, move |step| {
                if steps.next() != Some(at) {
                    return Fault::None;
                }
                record.lock().unwrap().push(step);
                fault
            });
            if interrupted.lock().unwrap().len() == before {
                break;
            }
        }
    }
    // Only what follows a fault has anything to discard.
    let interrupted = BTreeSet::from_iter(interrupted.lock().unwrap().iter().copied().chain(["discard"]));
    assert_eq!(interrupted, STEPS.into());
}

#[test]
fn each_message_is_there_once_through_random_faults_of_three_writers() {
    let killed = Arc::new(Mutex::new(BTreeSet::new()));
    for seed in 0..std::env::var("SIMULATIONS").map_or(200, |count| count.parse().unwrap()) {
        println!("seed {seed}");
        let (mut rng, killed) = (Rng::with_seed(seed), killed.clone());
        let (mut faults, stalls) = (0..30, rng.u32(2..60));
        run(3, move |step| match rng.u32(..100) {
            0..8 if faults.next().is_some() => match rng.u32(..8) {
                0 => Fault::Skew(rng.i64(-3000..3000)),
                1 => Fault::Compact,
                2..4 => Fault::Repeat(rng.usize(..3)),
                _ => {
                    killed.lock().unwrap().insert(step);
                    Fault::Kill
                }
            },
            chance if chance < 8 + stalls => Fault::Stall(rng.usize(1..3)),
            _ => Fault::None,
        });
    }
    assert_eq!(*killed.lock().unwrap(), STEPS.into());
}

fn open(root: &TempDir) -> Result<Lake, Error> {
    Lake::open(Folder::open(root.path(), false)?, LIFETIME)
}

fn write_state(root: &TempDir, name: &str, content: &str) {
    let path = root.path().join("_schemaduct").join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

/// A commit in version 1 of the format.
const COMMIT: &str = r#"{"version":1,"set":"s","time":5,"predatesOffsets":false,"files":[{"path":"t/s.parquet"}],
    "offsets":[{"cluster":"c","topic":"t","topicId":"id","partition":1,"offsets":"0..2,7..9"}]}"#;

#[test]
fn a_commit_of_version_1_is_finished_and_an_attempt_at_it_removed() {
    let root = new_root();
    write_state(&root, "000000000007.commit", COMMIT);
    write_state(&root, "000000000007.commit.aBcDeF", "{");
    write_state(&root, "staged/s.parquet.staged", "[[1,0]]");
    let held = OffsetSet::from_iter([(partition(1), "0..2,7..9".parse().unwrap())]);
    for _ in 0..2 {
        assert_eq!(*open(&root).unwrap().held().unwrap(), held);
    }
    let with_content = files(root.path()).filter(|file| file.metadata().unwrap().len() > 0);
    assert_eq!(Vec::from_iter(with_content), [root.path().join("t/s.parquet")]);
}

#[test]
fn a_log_that_cannot_be_trusted_stops_the_run() {
    for (commit, why) in [
        (r#"{"version":2}"#.into(), "version 2 of the format, which needs a newer schemaduct"),
        (COMMIT[..40].into(), "EOF"),
        (COMMIT.replace("t/s.parquet", "../s.parquet"), "cannot be a path in a table"),
        (COMMIT.replace("7..9", "9..7"), "no range of offsets"),
    ] {
        let root = new_root();
        write_state(&root, "000000000007.commit", &commit);
        let error = open(&root).err().unwrap().to_string();
        assert!(error.contains("commit 7 in _schemaduct") && error.contains(why), "{error}");
    }

    let root = new_root();
    let mut lake = open(&root).unwrap();
    lake.held().unwrap();
    commit(&mut lake, &[(0, 0)]).unwrap();
    fs::remove_file(files(&root.path().join("_schemaduct")).next().unwrap()).unwrap();
    assert!(open(&root).err().unwrap().to_string().contains("some of its files are missing"));
    fs::remove_dir_all(root.path().join("_schemaduct")).unwrap();
    assert!(commit(&mut lake, &[(0, 1)]).unwrap_err().to_string().contains("it has been removed"));
}

#[test]
fn a_committed_file_that_is_missing_stops_every_run_until_the_commit_is_mended() {
    let (root, name) = (new_root(), "000000000007.commit");
    write_state(&root, name, COMMIT);
    for _ in 0..2 {
        assert!(open(&root).err().unwrap().to_string().contains("its file t/s.parquet is missing"));
    }
    fs::remove_file(root.path().join("_schemaduct").join(name)).unwrap();
    assert!(open(&root).unwrap().held().unwrap().is_empty());

    write_state(&root, name, &COMMIT.replace(r#"{"path":"t/s.parquet"}"#, ""));
    assert!(!open(&root).unwrap().held().unwrap().is_empty());
}

#[test]
fn the_state_does_not_grow_with_the_commits() {
    let root = new_root();
    let mut lake = open(&root).unwrap();
    lake.held().unwrap();
    for offset in 0..100 {
        commit(&mut lake, &[(0, offset), (1, offset)]).unwrap();
        assert!(files(&root.path().join("_schemaduct")).count() <= 2);
    }
}

#[test]
fn a_set_that_nobody_reads_again_is_removed_once_it_has_expired() {
    let (root, mut is_first) = (new_root(), true);
    let world = World::new(root.path(), move |step| match step {
        "finish" if std::mem::take(&mut is_first) => Fault::Kill,
        _ => Fault::Skew(if is_first { 0 } else { 200 }),
    });
    for message in [(0, 0), (1, 0)] {
        world.run(1, |_, process| {
            let mut lake = Lake::open(process.store(), LIFETIME * if message.0 == 0 { 1 } else { 100 }).unwrap();
            lake.held().unwrap();
            commit(&mut lake, &[message]).is_ok() == (message.0 == 1)
        });
        assert_eq!(files(&root.path().join("_schemaduct/staged")).count(), usize::from(message.0 == 0));
    }
    assert_eq!(world.messages(), [(1, 0)]);
}

#[test]
fn no_file_can_be_outside_the_directory_or_hidden() {
    let root = new_root();
    for folder in ["..", "a/../..", "/etc", "a//b", "_schemaduct", ".a", "a\nb", &"a".repeat(256)] {
        let error = open(&root).unwrap().create(folder, "parquet").err().unwrap();
        assert!(error.to_string().contains("cannot be a path in a table"), "{error}");
    }
    assert_eq!(files(root.path()).count(), 0);
}
