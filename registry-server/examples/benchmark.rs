//! Times registration and look-ups over loopback HTTP, with 100 and with 10,000 stored schemas.
//!
//! `cargo run --release -p schemaduct-registry-server --example benchmark`

use std::error::Error;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use schemaduct_registry_client::{Format, Schema, SchemaId, SchemaSource};
use schemaduct_registry_server::{Server, ServerOptions, Store};
use serde_json::json;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

const SIZES: [usize; 2] = [100, 10_000];
const REGISTRATIONS: usize = 50;
const LOOK_UP_TIME: Duration = Duration::from_secs(2);

fn main() -> Result<()> {
    // A folder given as the argument keeps the filled files for the next run.
    let scratch = tempfile::tempdir()?;
    let kept = std::env::args_os().nth(1).map_or(scratch.path().into(), std::path::PathBuf::from);
    let mut addresses = Vec::new();
    for size in SIZES {
        let (filled, file) = (kept.join(format!("{size}.db")), scratch.path().join(format!("{size}-copy.db")));
        fill(&filled, size)?;
        std::fs::copy(filled, &file)?;
        let open = || timed(|| Ok(Store::open(&file)?.schema(SchemaId::Id(1))?));
        println!(
            "{size} schemas: open and read one in {:.2?}",
            median((0..21).map(|_| open()).collect::<Result<_>>()?)
        );
        addresses.push(serve(&file)?);
    }

    let mut times = [Vec::new(), Vec::new()];
    let mut connections = [Connection::open(&addresses[0])?, Connection::open(&addresses[1])?];
    for n in 0..REGISTRATIONS {
        // A second version of a subject, so that compatibility is checked too.
        let body = json!({"schema": schema(SIZES[1] + n)}).to_string();
        for (connection, times) in connections.iter_mut().zip(&mut times) {
            times.push(timed(|| connection.call(&format!("POST /subjects/s{n}/versions"), &body))?);
        }
    }
    let [few, many] = times.map(median);
    println!("registration: {few:.2?} with 100, {many:.2?} with 10000, ratio {:.2}", many.div_duration_f64(few));

    for connections in [1, 8, 64] {
        println!("look-ups by ID on {connections} connections: {:.0} a second", look_ups(&addresses[1], connections)?);
    }
    Ok(())
}

/// About 1 KB.
fn schema(n: usize) -> String {
    let names = (0..16).map(|field| format!("field_{field}")).chain([format!("own_{n}")]);
    let fields: Vec<_> = names.map(|name| json!({"name": name, "type": ["null", "string"], "default": null})).collect();
    json!({"type": "record", "name": "Event", "fields": fields}).to_string()
}

fn fill(file: &Path, size: usize) -> Result<()> {
    let store = Store::open(file)?;
    for n in store.subjects()?.len()..size {
        store.register(&format!("s{n}"), &Schema::new(Format::Avro, schema(n)))?;
    }
    Ok(())
}

fn serve(file: &Path) -> Result<String> {
    let server = Server::bind(file, &ServerOptions { listen: ([127, 0, 0, 1], 0).into(), ..Default::default() })?;
    let address = server.url().replace("http://", "");
    thread::spawn(|| server.serve_until(std::future::pending()));
    Ok(address)
}

fn look_ups(address: &str, connections: usize) -> Result<f64> {
    let start = Instant::now();
    let ask = |first: usize| -> Result<usize> {
        let (mut connection, mut done) = (Connection::open(address)?, 0);
        while start.elapsed() < LOOK_UP_TIME {
            connection.call(&format!("GET /schemas/ids/{}", (first * 157 + done * 7919) % SIZES[1] + 1), "")?;
            done += 1;
        }
        Ok(done)
    };
    let done = thread::scope(|scope| {
        let threads: Vec<_> = (0..connections).map(|first| scope.spawn(move || ask(first))).collect();
        threads.into_iter().map(|thread| thread.join().expect("a client does not panic")).sum::<Result<usize>>()
    })?;
    Ok(done as f64 / start.elapsed().as_secs_f64())
}

fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<Duration> {
    let start = Instant::now();
    work().map(|_| start.elapsed())
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

/// The least of HTTP clients, since it shares the cores with the server.
struct Connection(BufReader<TcpStream>);

impl Connection {
    fn open(address: &str) -> Result<Self> {
        Ok(Self(BufReader::new(TcpStream::connect(address)?)))
    }

    fn call(&mut self, call: &str, body: &str) -> Result<()> {
        let request = format!("{call} HTTP/1.1\r\nhost: localhost\r\ncontent-length: {}\r\n\r\n{body}", body.len());
        self.0.get_mut().write_all(request.as_bytes())?;
        let mut head = String::new();
        while self.0.read_line(&mut head)? > "\r\n".len() {}
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).ok_or("no content-length")?;
        let mut reply = vec![0; length.parse()?];
        self.0.read_exact(&mut reply)?;
        if head.starts_with("HTTP/1.1 200") { Ok(()) } else { Err(String::from_utf8(reply)?.into()) }
    }
}
