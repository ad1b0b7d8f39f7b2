//! Queues rows for a thread that commits them. All that comes during one transaction goes into the next.

use std::thread::{self, JoinHandle};

use bytes::Bytes;
use schemaduct_pipeline::{Destination, Flush, Pending, Preparer};
use schemaduct_sdk::{Batch, Error, Rendered};

use super::column::{RowWriter, split};
use super::link::{Link, Server};
use super::session::{Outcome, Session};
use super::{PostgresDestination, Table};
use crate::outbox::{self, Outbox, Outgoing};

pub(super) struct Writer {
    rows: RowWriter,
    outbox: Outbox,
    committer: Option<JoinHandle<()>>,
}

struct Committer {
    settings: PostgresDestination,
    table: Table,
    link: Link,
    outgoing: Outgoing,
    session: Session,
    committed_rows: u64,
}

impl Writer {
    pub(super) fn open(settings: &PostgresDestination, table: &Table, id: &str) -> Result<Self, Error> {
        let (runtime, link, session) =
            Link::open(settings, id, async |server| Session::open(server, settings, table).await)?;
        let rows = RowWriter { column: session.column, format: settings.format.0.clone() };
        let ((outbox, outgoing), settings, table) = (outbox::new(), settings.clone(), table.clone());
        let committer = Committer { settings, table, link, outgoing, session, committed_rows: 0 };
        let committer = thread::Builder::new().spawn(move || runtime.block_on(committer.run()));
        Ok(Self { rows, outbox, committer: Some(committer.map_err(Error::failed)?) })
    }
}

impl Destination for Writer {
    type Prepared = Rendered;

    fn preparer(&self) -> Preparer<Rendered> {
        let rows = self.rows.clone();
        Box::new(move |batch, rendered| batch.render(rendered, |row, out| rows.write(row, out)))
    }

    fn write(&mut self, _: &Batch, rendered: &mut Rendered) -> Result<(), Error> {
        self.outbox.push(rendered.bytes())
    }

    fn flush(&mut self, flush: Flush) -> Result<Pending, Error> {
        self.outbox.flush(flush)
    }

    fn may_refuse(&self) -> bool {
        true
    }

    fn close(&mut self) -> Result<(), Error> {
        self.outbox.close();
        _ = self.committer.take().map(JoinHandle::join);
        Ok(())
    }
}

impl Committer {
    async fn run(mut self) {
        let mut first_row = 0;
        while let Some(writes) = self.outgoing.next().await {
            if let Err(error) = self.store(&writes, first_row).await {
                let (table, rows) = (&self.table, self.committed_rows);
                self.outgoing.fail(error.at(format_args!("cannot write {table} after {rows} committed rows")));
                break;
            }
            self.outgoing.confirm(writes.len());
            first_row += writes.iter().flat_map(|write| split(write)).count() as u64;
        }
        self.link.close().await;
    }

    /// Commits the rows of `writes`. The server refuses a whole transaction, so bad rows are found by halving it.
    async fn store(&mut self, writes: &[Bytes], first_row: u64) -> Result<(), Error> {
        if writes.iter().all(Bytes::is_empty) || self.commit(writes).await?.is_none() {
            return Ok(());
        }
        self.retry(async |session, server| session.probe(server).await).await?;
        let rows: Vec<_> = writes.iter().flat_map(|write| split(write).map(|row| write.slice_ref(row))).collect();
        let mut stack = Vec::from_iter(outbox::halves(0..rows.len()));
        while let Some(range) = stack.pop() {
            match self.commit(&rows[range.clone()]).await? {
                None => {}
                Some(reason) if range.len() == 1 => {
                    let reason = format!("{} refused the row: {reason}", self.table);
                    self.outgoing.refuse(first_row + range.start as u64, reason).await?;
                }
                Some(_) => stack.extend(outbox::halves(range)),
            }
        }
        Ok(())
    }

    /// Gives the reason if the transaction is refused for one of its rows.
    async fn commit(&mut self, parts: &[Bytes]) -> Result<Option<String>, Error> {
        match self.retry(async |session, server| session.commit(server, parts).await).await? {
            Outcome::Refused(reason) => Ok(Some(reason)),
            Outcome::Committed(rows) => {
                self.committed_rows += rows;
                Ok(None)
            }
        }
    }

    async fn retry<T>(&mut self, attempt: impl AsyncFn(&Session, &Server) -> Result<T, Error>) -> Result<T, Error> {
        let Self { settings, table, link, outgoing, session, .. } = self;
        let mut is_repeated = false;
        let checked = async |server: &Server| {
            if std::mem::replace(&mut is_repeated, true)
                && Session::open(server, settings, table).await?.column.kind != session.column.kind
            {
                return Err(Error::failed(format_args!("the type of {} has changed", settings.column)));
            }
            attempt(session, server).await
        };
        link.retry(|| outgoing.is_closed(), checked).await
    }
}
