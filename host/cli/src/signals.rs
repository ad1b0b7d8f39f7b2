//! What SIGINT and SIGTERM do to a run.

use std::thread;
use std::time::Duration;

use schemaduct_registry_client::Cancel;
use schemaduct_sdk::Error;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

/// How long records in flight may still wait for a registry after a signal.
const GRACE: Duration = Duration::from_secs(3);

/// The first signal triggers `stop`, and a little later `give_up`. The second ends the process.
pub(crate) fn watch(stop: Cancel, give_up: Cancel) -> Result<(), Error> {
    let failed = |error| Error::failed(format_args!("cannot watch for signals: {error}"));
    let mut signals = Signals::new([SIGINT, SIGTERM]).map_err(failed)?;
    let watch = move || {
        let mut signals = signals.forever();
        signals.next();
        stop.cancel();
        tracing::info!("finishing the records in flight; a second signal ends at once");
        thread::spawn(move || {
            thread::sleep(GRACE);
            give_up.cancel();
        });
        signals.next().map(emulate_default_handler)
    };
    thread::Builder::new().spawn(watch).map(drop).map_err(failed)
}
