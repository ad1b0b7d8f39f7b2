//! The IDs of sets, and the markers that tell others when a set's staged files can be discarded.

use std::fmt;
use std::hash::{BuildHasher, RandomState};

use schemaduct_pipeline::{OffsetRanges, OffsetSet, PartitionId};
use xxhash_rust::xxh64::xxh64;

/// The form of the time with which a file's name begins, where `0` is any digit.
const TIME_FORM: &str = "00000000T000000.000000Z";
const CHECK_DIGITS: usize = 8;

/// The time at which a set began, random digits, and digits that tie it to its directory.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct SetId(String);

/// An empty file that exists from before a set's first file until it is published: `open_SET_EXPIRES`, and then its
/// witness if it has one. That of a set which goes past the log is `unlogged_SET_EXPIRES`.
pub(super) struct Marker {
    pub(super) set: SetId,
    pub(super) expires: u64,
    pub(super) is_logged: bool,
    /// There is none if the set's first rows are not from Kafka.
    pub(super) witness: Option<Witness>,
}

/// One of the offsets that a set covers. Once the directory holds it, the set can never be committed.
pub(super) struct Witness {
    /// A hash, since the names of a cluster and a topic may not fit into that of a file.
    partition: u64,
    offset: u64,
}

impl SetId {
    pub(super) fn new(scope: &str) -> Self {
        let now = jiff::Timestamp::now();
        // The standard hasher's keys come from the system's source of randomness.
        let start = format!("{}-{:012x}", now.strftime("%Y%m%dT%H%M%S.%6fZ"), RandomState::new().hash_one(now) >> 16);
        Self(format!("{start}{}", check_digits(&start, scope)))
    }

    /// The set of a file, if a writer of the directory `scope` has named it.
    pub(super) fn of_file(path: &str, scope: &str) -> Option<Self> {
        let name = path.rsplit('/').next()?;
        let id = &name[..TIME_FORM.len() + name.get(TIME_FORM.len()..)?.find('.')?];
        let (start, check) = id.split_at_checked(id.len() - CHECK_DIGITS)?;
        (check == check_digits(start, scope)).then(|| Self(id.into()))
    }

    pub(super) fn as_str(&self) -> &str {
        &self.0
    }

    /// `number` counts from 1.
    pub(super) fn file_name(&self, number: usize, extension: &str) -> String {
        if number == 1 { format!("{self}.{extension}") } else { format!("{self}.{number}.{extension}") }
    }
}

impl Marker {
    pub(super) fn new(set: SetId, expires: u64, is_logged: bool, offsets: &OffsetSet) -> Self {
        // The last is the least likely to have left Kafka by the time that another writer comes to it.
        let last = |(partition, ranges): (_, &OffsetRanges)| {
            Some(Witness { partition: hash(partition), offset: ranges.end()?.checked_sub(1)? })
        };
        Self { set, expires, is_logged, witness: offsets.iter().find_map(last) }
    }

    pub(super) fn parse(name: &str) -> Option<Self> {
        let parts: Vec<_> = name.split('_').collect();
        let (set, expires, witness) = match parts[..] {
            ["open" | "unlogged", set, expires] => (set, expires, None),
            ["open", set, expires, partition, offset] => {
                let (partition, offset) = (u64::from_str_radix(partition, 16).ok()?, offset.parse().ok()?);
                (set, expires, Some(Witness { partition, offset }))
            }
            _ => return None,
        };
        Some(Self { set: SetId(set.into()), expires: expires.parse().ok()?, is_logged: parts[0] == "open", witness })
    }
}

impl Witness {
    pub(super) fn is_in(&self, offsets: &OffsetSet) -> bool {
        offsets.iter().any(|(partition, ranges)| ranges.contains(self.offset) && hash(partition) == self.partition)
    }
}

impl fmt::Display for SetId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Display for Marker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}_{}_{}", if self.is_logged { "open" } else { "unlogged" }, self.set, self.expires)?;
        self.witness.iter().try_for_each(|witness| write!(f, "_{:016x}_{}", witness.partition, witness.offset))
    }
}

/// If a file's name begins with a time, as those of a directory do, the rest. In version 0.1 that began with a dot.
pub(in crate::arrow) fn after_time(name: &[u8]) -> Option<&[u8]> {
    let (time, rest) = name.split_at_checked(TIME_FORM.len())?;
    let fits = |(byte, form): (&u8, u8)| if form == b'0' { byte.is_ascii_digit() } else { *byte == form };
    time.iter().zip(TIME_FORM.bytes()).all(fits).then_some(rest)
}

fn check_digits(start: &str, scope: &str) -> String {
    format!("{:0CHECK_DIGITS$x}", xxh64(format!("{scope}/{start}").as_bytes(), 0) as u32)
}

fn hash(PartitionId { cluster, topic, topic_id, partition }: &PartitionId) -> u64 {
    xxh64(format!("{cluster}/{topic}/{topic_id}/{partition}").as_bytes(), 0)
}
