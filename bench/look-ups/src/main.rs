//! Asks a registry for schemas by ID, and prints the answers a second.
//!
//! It is the least of HTTP clients, since it shares the cores with the server.

use std::error::Error;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::thread;
use std::time::{Duration, Instant};

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

const ROUND: Duration = Duration::from_millis(300);
/// A prime, so that each connection walks through all the IDs.
const STRIDE: usize = 7919;

fn main() -> Result<()> {
    let [_, address, schemas, connections] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: look-ups ADDRESS SCHEMAS CONNECTIONS".into());
    };
    let (schemas, connections): (usize, usize) = (schemas.parse()?, connections.parse()?);
    let start = Instant::now();
    let answers = thread::scope(|scope| {
        let ids = |n: usize| (n * schemas / connections..).map(move |step| step * STRIDE % schemas + 1);
        let clients: Vec<_> = (0..connections).map(|n| scope.spawn(move || ask(address, ids(n), start))).collect();
        clients.into_iter().map(|client| client.join().expect("a client does not panic")).sum::<Result<usize>>()
    })?;
    println!("{}", answers as f64 / start.elapsed().as_secs_f64());
    Ok(())
}

fn ask(address: &str, ids: impl Iterator<Item = usize>, start: Instant) -> Result<usize> {
    let mut connection = BufReader::new(TcpStream::connect(address)?);
    let (mut head, mut body, mut answers) = (String::new(), Vec::new(), 0);
    for id in ids.take_while(|_| start.elapsed() < ROUND) {
        let request = format!("GET /schemas/ids/{id} HTTP/1.1\r\nhost: {address}\r\n\r\n");
        connection.get_mut().write_all(request.as_bytes())?;
        head.clear();
        while connection.read_line(&mut head)? > "\r\n".len() {}
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).ok_or("no content-length")?;
        body.resize(length.parse()?, 0);
        connection.read_exact(&mut body)?;
        if !head.starts_with("HTTP/1.1 200") {
            return Err(String::from_utf8(body)?.into());
        }
        answers += 1;
    }
    Ok(answers)
}
