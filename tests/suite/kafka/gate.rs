//! A way to a broker that starts out broken. The mock's own outages do not work in a process that starts others,
//! since they inherit its listening socket.

use std::io;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use serde_json::Value;

use super::cluster::Cluster;

/// It hangs up on every connection until it is opened.
pub(super) struct Gate {
    address: String,
    is_open: Arc<AtomicBool>,
}

impl Gate {
    pub(super) fn before(cluster: &Cluster) -> Self {
        let (listener, broker) = (TcpListener::bind("127.0.0.1:0").unwrap(), cluster.mock.bootstrap_servers());
        let gate = Self { address: listener.local_addr().unwrap().to_string(), is_open: Arc::default() };
        let is_open = Arc::clone(&gate.is_open);
        thread::spawn(move || {
            for client in listener.incoming().flatten().filter(|_| is_open.load(Ordering::Relaxed)) {
                let server = TcpStream::connect(&broker).unwrap();
                relay(client.try_clone().unwrap(), server.try_clone().unwrap());
                relay(server, client);
            }
        });
        gate
    }

    pub(super) fn connector(&self, settings: Value) -> (&'static str, Value) {
        super::kafka(&self.address, settings)
    }

    pub(super) fn open(&self) {
        self.is_open.store(true, Ordering::Relaxed);
    }
}

fn relay(mut from: TcpStream, mut to: TcpStream) {
    thread::spawn(move || {
        _ = io::copy(&mut from, &mut to);
        to.shutdown(Shutdown::Both)
    });
}
