//! Sorts the errors of the server and of its client. One is transient if another connection may do better.

use std::borrow::Borrow;
use std::io;

use schemaduct_net::{causes, root_cause};
use schemaduct_sdk::Error;
use tokio_postgres::error::{DbError, SqlState};

use super::tls::SETTING_NAMES;

pub(super) fn failure(error: impl Borrow<tokio_postgres::Error>) -> Error {
    let error = error.borrow();
    if let Some(fault) = SETTING_NAMES.setup_fault(error) {
        return Error::failed(fault);
    }
    if let Some(refusal) = error.as_db_error() {
        // Its detail is left out, which quotes the row.
        let message = refusal.message().replace(char::is_control, " ");
        return if is_transient(refusal) { Error::transient(message) } else { Error::failed(message) };
    }
    let cause = root_cause(error);
    let is_outage = error.is_closed() || causes(error).any(|cause| cause.is::<io::Error>());
    if is_outage { Error::transient(cause) } else { Error::failed(cause) }
}

pub(super) fn has_class(error: &DbError, classes: &[&str]) -> bool {
    classes.iter().any(|class| error.code().code().starts_with(class))
}

/// See <https://www.postgresql.org/docs/current/errcodes-appendix.html>.
fn is_transient(error: &DbError) -> bool {
    let transient = [
        SqlState::ADMIN_SHUTDOWN,
        SqlState::CRASH_SHUTDOWN,
        SqlState::CANNOT_CONNECT_NOW,
        SqlState::IDLE_SESSION_TIMEOUT,
        SqlState::IDLE_IN_TRANSACTION_SESSION_TIMEOUT,
        SqlState::TOO_MANY_CONNECTIONS,
        SqlState::LOCK_NOT_AVAILABLE,
        // A standby, as the address of a cluster can lead to during a failover.
        SqlState::READ_ONLY_SQL_TRANSACTION,
    ];
    // The classes of broken connections and of transactions that were rolled back.
    transient.contains(error.code()) || has_class(error, &["08", "40"])
}
