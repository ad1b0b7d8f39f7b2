//! Makes the records, at the pace that is asked for.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
use jiff::Timestamp;
use schemaduct_pipeline::{ConnectorContext, POLL_TIMEOUT, Progress, RecordSource};
use schemaduct_registry_client::{Format, Resolved};
use schemaduct_sdk::keys::{COLLECTION, SOURCE_ID};
use schemaduct_sdk::{Batch, Context, Error, Form, Loader, Message, Operation, Part, Stored, Stream};
use schemaduct_serdes::SchemaOrigin;
use schemaduct_value::{Datum, Limits};

use super::sample::Sampler;
use super::{Change, Collection, FieldType, GeneratorSource, Options, PayloadFormat, SubjectOptions};

/// What a record adds to a batch besides its data.
const RECORD_BYTES: usize = 32;
/// Where times end if there is a seed, so that its records are the same on any day: 2027-01-01, in seconds since 1970.
const SEEDED_UNTIL: i64 = 1_798_761_600;

pub(super) struct Generator {
    shapes: Vec<Shape>,
    /// The forms of the two sides of the payload.
    forms: [Form; 2],
    random: Rng,
    count: u64,
    last: u64,
    limiter: RateLimiter,
    /// The time of the current batch, as a JSON string.
    now: String,
    limits: Limits,
}

/// What the records of one collection look like.
struct Shape {
    stream: Arc<Stream>,
    changes: Vec<Change>,
    payload: Payload,
}

enum Payload {
    Bytes(Vec<u8>),
    /// Each name is a JSON string.
    Object {
        fields: Vec<(Vec<u8>, FieldType)>,
        is_raw: bool,
    },
    Sample {
        sampler: Box<Sampler>,
        /// Its subject and version, for errors.
        name: String,
        /// Where its times end, in seconds since 1970. By default, now.
        until: Option<i64>,
    },
}

/// All times are in seconds, counted from `started`.
struct RateLimiter {
    started: Instant,
    interval: f64,
    burst: f64,
    pause: f64,
    next_at: f64,
}

impl Generator {
    pub(super) fn open(settings: &GeneratorSource, context: &ConnectorContext<'_>) -> Result<Self, Error> {
        let shapes =
            settings.collections.0.iter().map(|(name, collection)| Shape::new(name, collection, settings, context));
        Ok(Self {
            shapes: shapes.collect::<Result<_, _>>()?,
            forms: [Part::Before, Part::After].map(|part| context.plugin.form(&part.into())),
            random: settings.seed.map_or_else(Rng::new, Rng::with_seed),
            count: 0,
            last: if settings.record_count == 0 { u64::MAX } else { settings.record_count },
            limiter: RateLimiter {
                started: Instant::now(),
                interval: if settings.rate > 0.0 { settings.rate.recip() } else { settings.read_time.as_secs_f64() },
                burst: settings.generate_time.as_secs_f64(),
                pause: settings.sleep_time.as_secs_f64(),
                next_at: 0.0,
            },
            now: String::new(),
            limits: settings.registry.0.limits.into(),
        })
    }

    /// Loads one record, and returns the size of the batch's input.
    fn load(&mut self, batch: &mut Batch, timestamp: Option<i64>) -> Result<usize, Error> {
        let Self { shapes, forms, random, now, limits, .. } = self;
        let chosen = random.usize(..shapes.len());
        let shape = &mut shapes[chosen];
        let (operation, sides) = match random.choice(&shape.changes) {
            None | Some(Change::Create) => (Operation::Create, [false, true]),
            Some(Change::Update) => (Operation::Update, [true, true]),
            Some(Change::Delete) => (Operation::Delete, [true, false]),
            Some(Change::Snapshot) => (Operation::Snapshot, [false, true]),
        };
        let mut loader = batch.load(&shape.stream);
        let start = loader.input().len();
        word(random, loader.input());
        let key = Stored::Raw(start..loader.input().len());
        let [before, after] = [0, 1].map(|side| match sides[side] {
            true => shape.payload.load(&mut loader, forms[side], random, now, limits),
            false => Ok(Stored::Absent),
        });
        self.count += 1;
        let (offset, number) = (self.count, self.count);
        loader.push(Message { offset, number, timestamp, operation, key, before: before?, after: after? });
        Ok(loader.input().len())
    }
}

impl RecordSource for Generator {
    fn read(&mut self, batch: &mut Batch, budget: usize) -> Result<Progress, Error> {
        let (elapsed, now) = (self.limiter.wait(), Timestamp::now());
        self.now = format!("\"{now}\"");
        let mut bytes = 0;
        while bytes + batch.rows().len() * RECORD_BYTES < budget && self.count < self.last && self.limiter.take(elapsed)
        {
            bytes = self.load(batch, now.as_nanosecond().try_into().ok())?;
        }
        Ok(if self.count < self.last { Progress::More } else { Progress::Ended })
    }
}

impl Shape {
    fn new(
        name: &Option<String>,
        collection: &Collection,
        settings: &GeneratorSource,
        context: &ConnectorContext<'_>,
    ) -> Result<Self, Error> {
        let payload = match &collection.options {
            Options::Path(path) => Payload::Bytes(read(path)?),
            Options::Subject(options) => Payload::of_subject(options, settings, &context.plugin)?,
            Options::Fields(fields) => {
                let quote = |(name, kind): &(String, _)| (serde_json::Value::from(&**name).to_string().into(), *kind);
                Payload::Object {
                    fields: fields.iter().map(quote).collect(),
                    is_raw: collection.kind == Some(PayloadFormat::Raw),
                }
            }
        };
        let name = name.iter().map(|name| (COLLECTION.into(), name.clone()));
        let metadata = name.chain([(SOURCE_ID.into(), context.id.into())]).collect();
        Ok(Self { stream: Arc::new(Stream::new(metadata)), changes: collection.operations.clone(), payload })
    }
}

impl Payload {
    fn of_subject(options: &SubjectOptions, settings: &GeneratorSource, context: &Context) -> Result<Self, Error> {
        let (SubjectOptions { subject, version, message }, registry) = (options, &settings.registry.0);
        let schemas = registry.connect(context).map_err(|error| match registry.url.0 {
            Some(_) => error,
            None => Error::config("no schema registry is named; set `url`, --registry, or SCHEMADUCT_REGISTRY"),
        })?;
        let found = schemas.version(subject, *version)?;
        let (name, format) = (format!("subject {subject:?} version {}", found.version), found.schema.format);
        if message.is_some() && format != Format::Protobuf {
            return Err(Error::config(format_args!("`message` is for Protobuf, and {name} is {format}")));
        }
        let text = Resolved::new(&*schemas, subject, found.schema)?;
        let (origin, limits) = (SchemaOrigin { id: None, text, message: message.clone() }, registry.limits.into());
        let sampler = origin.parse(&limits).and_then(|schema| Sampler::new(&schema, settings.connect_types, limits));
        let sampler = sampler.map_err(|why| Error::failed(format_args!("{name}: {why}")))?.into();
        let until = settings.until.map(|until| until.0 / 1000).or(settings.seed.map(|_| SEEDED_UNTIL));
        Ok(Self::Sample { sampler, name, until })
    }

    fn load(
        &mut self,
        loader: &mut Loader<'_>,
        form: Form,
        random: &mut Rng,
        now: &str,
        limits: &Limits,
    ) -> Result<Stored, Error> {
        let out = loader.input();
        let start = out.len();
        match self {
            Self::Bytes(bytes) => return Ok(Stored::Raw(loader.copy(bytes))),
            Self::Object { fields, is_raw } => {
                write_object(fields, random, now, out);
                if *is_raw {
                    return Ok(Stored::Raw(start..out.len()));
                }
            }
            Self::Sample { sampler, name, until } => {
                let written = sampler.write(random.u64(..), until.unwrap_or_else(|| Timestamp::now().as_second()), out);
                written.map_err(|why| Error::failed(format_args!("found no record that fits {name}: {why}")))?;
            }
        }
        if form == Form::Json {
            return Ok(Stored::Json(start..out.len()));
        }
        let json = out.split_off(start);
        loader.build(|arena| Datum::from_json(arena.copy(&json), arena, limits)).map_err(Error::failed)
    }
}

impl RateLimiter {
    /// Waits a little while for the next record's time, and returns the time.
    fn wait(&mut self) -> f64 {
        let (now, timeout) = (self.started.elapsed().as_secs_f64(), POLL_TIMEOUT.as_secs_f64());
        // Time lost to a slow destination is not made up for with a flood.
        self.set_next(self.next_at.max(now - timeout / 10.0));
        thread::sleep(Duration::from_secs_f64((self.next_at - now).clamp(0.0, timeout)));
        self.started.elapsed().as_secs_f64()
    }

    /// Whether a record is due at the time `now`. If so, it is counted.
    fn take(&mut self, now: f64) -> bool {
        let is_due = self.next_at <= now;
        if is_due {
            self.set_next(self.next_at + self.interval);
        }
        is_due
    }

    /// A time within a pause is put off to its end.
    fn set_next(&mut self, time: f64) {
        let period = self.burst + self.pause;
        let is_paused = self.pause > 0.0 && time % period >= self.burst;
        self.next_at = if is_paused { (time / period).ceil() * period } else { time };
    }
}

fn write_object(fields: &[(Vec<u8>, FieldType)], random: &mut Rng, now: &str, out: &mut Vec<u8>) {
    out.push(b'{');
    for (name, kind) in fields {
        out.extend_from_slice(name);
        out.push(b':');
        match kind {
            FieldType::Int => _ = write!(out, "{}", random.i64(0..)),
            FieldType::Bool => _ = write!(out, "{}", random.bool()),
            // Whole seconds, in nanoseconds as Go prints a duration.
            FieldType::Duration => _ = write!(out, "{}", random.u64(..1000) * 1_000_000_000),
            FieldType::Time => out.extend_from_slice(now.as_bytes()),
            FieldType::String => {
                out.push(b'"');
                word(random, out);
                out.push(b'"');
            }
        }
        out.push(b',');
    }
    out.pop_if(|last| *last == b',');
    out.push(b'}');
}

/// Appends something that can be pronounced.
fn word(random: &mut Rng, out: &mut Vec<u8>) {
    for _ in 0..random.u8(2..5) {
        out.extend([&b"bdfgklmnprstvz"[..], b"aeiou"].map(|letters| letters[random.usize(..letters.len())]));
    }
}

fn read(path: &Path) -> Result<Vec<u8>, Error> {
    let (mut bytes, limit, name) = (Vec::new(), Limits::default().message_bytes, path.display());
    match File::open(path).and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes)) {
        Ok(len) if len <= limit => Ok(bytes),
        Ok(_) => Err(Error::failed(format_args!("{name} is over the limit of {limit} bytes for a message"))),
        Err(error) => Err(Error::failed(format_args!("cannot read {name}: {error}"))),
    }
}
