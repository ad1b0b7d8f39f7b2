//! Publishes to a Bridge server as fast as it takes messages, checks each answer, and prints the seconds that took.
//!
//! Usage: `publisher ADDRESS PAYLOADS COUNT CONNECTIONS`. Each connection has one `PublishBatch` stream, which sends
//! its share of COUNT by repeating the lines of PAYLOADS. They are encoded beforehand, so the server is what is timed.

use std::future::poll_fn;
use std::time::Instant;
use std::{env, fs};

use bytes::Bytes;
use h2::SendStream;
use tokio::net::TcpStream;
use tokio::task::JoinSet;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const WINDOW: u32 = 8 << 20;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let [_, address, payloads, count, connections] = &env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: publisher ADDRESS PAYLOADS COUNT CONNECTIONS".into());
    };
    let (payloads, count, connections) = (fs::read_to_string(payloads)?, count.parse::<usize>()?, connections.parse()?);
    let (mut requests, mut answers) = (Vec::new(), Vec::new());
    for (number, payload) in payloads.lines().enumerate() {
        let id = format!("00000000-0000-4000-8000-{number:012}");
        let topic = [field(1, b"mq_bridge.topic"), field(2, b"orders")].concat();
        requests.extend(framed(&[field(1, payload.as_bytes()), field(2, id.as_bytes()), field(3, &topic)].concat()));
        answers.extend(framed(&field(11, &field(1, id.as_bytes()))));
    }
    let (requests, answers) = (Bytes::from(requests), Bytes::from(answers));
    let repeats = count / payloads.lines().count() / connections;

    let (began, mut streams) = (Instant::now(), JoinSet::new());
    for _ in 0..connections {
        streams.spawn(publish(address.clone(), requests.clone(), answers.clone(), repeats));
    }
    streams.join_all().await.into_iter().collect::<Result<()>>()?;
    println!("{}", began.elapsed().as_secs_f64());
    Ok(())
}

async fn publish(address: String, requests: Bytes, answers: Bytes, repeats: usize) -> Result<()> {
    let socket = TcpStream::connect(&address).await?;
    socket.set_nodelay(true)?;
    let mut http = h2::client::Builder::new();
    http.initial_window_size(WINDOW).initial_connection_window_size(WINDOW).max_send_buffer_size(WINDOW as usize);
    let (client, connection) = http.handshake(socket).await?;
    tokio::spawn(connection);
    let call = http::Request::post(format!("http://{address}/mqbridge.Bridge/PublishBatch"));
    let call = call.header("content-type", "application/grpc").header("te", "trailers").body(())?;
    let (response, stream) = client.ready().await?.send_request(call, false)?;
    tokio::spawn(send(stream, requests, repeats));

    let (mut body, mut received) = (response.await?.into_body(), 0);
    while let Some(mut data) = body.data().await.transpose()? {
        body.flow_control().release_capacity(data.len())?;
        while !data.is_empty() {
            let expected = &answers[received % answers.len()..];
            let part = data.split_to(expected.len().min(data.len()));
            if !expected.starts_with(&part) {
                return Err("an answer is not the ACK that was due".into());
            }
            received += part.len();
        }
    }
    if received == answers.len() * repeats { Ok(()) } else { Err("some messages got no answer".into()) }
}

async fn send(mut stream: SendStream<Bytes>, requests: Bytes, repeats: usize) -> Result<()> {
    for mut rest in std::iter::repeat_n(requests, repeats) {
        while !rest.is_empty() {
            stream.reserve_capacity(rest.len());
            while stream.capacity() == 0 {
                poll_fn(|context| stream.poll_capacity(context)).await.ok_or("the stream has ended")??;
            }
            stream.send_data(rest.split_to(stream.capacity().min(rest.len())), false)?;
        }
    }
    Ok(stream.send_data(Bytes::new(), true)?)
}

fn field(number: u8, bytes: &[u8]) -> Vec<u8> {
    let (mut out, mut len) = (vec![number << 3 | 2], bytes.len());
    while len >= 0x80 {
        out.push(len as u8 | 0x80);
        len >>= 7;
    }
    [&out[..], &[len as u8], bytes].concat()
}

fn framed(message: &[u8]) -> Vec<u8> {
    [&[0][..], &(message.len() as u32).to_be_bytes(), message].concat()
}
