//! Joins a group, discards COUNT messages, and prints how many bytes they held.
//!
//! Usage: `bare-consumer SERVER TOPIC GROUP COUNT [PROPERTY=VALUE...]`

use std::error::Error;
use std::{env, process};

use rdkafka::ClientConfig;
use rdkafka::consumer::{BaseConsumer, Consumer};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let [server, topic, group, count, properties @ ..] = &arguments[..] else { return Err("too few arguments".into()) };
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", server).set("group.id", group).set("auto.offset.reset", "earliest");
    for property in properties {
        let (name, value) = property.split_once('=').ok_or("expected PROPERTY=VALUE")?;
        config.set(name, value);
    }
    let consumer: BaseConsumer = config.create()?;
    consumer.subscribe(&[topic])?;
    let bytes: Result<usize, _> = consumer.iter().take(count.parse()?).map(|next| next.map(|m| m.payload_len())).sum();
    println!("{}", bytes?);
    // It neither commits nor leaves the group.
    process::exit(0)
}
