//! The offsets that the tables hold. They are committed with the rows, which is also what stops a member that has lost
//! its partitions: it finds its offsets taken.

use schemaduct_pipeline::{OffsetRanges, OffsetSet, PartitionId};
use schemaduct_sdk::Error;
use tokio_postgres::types::Type;
use tokio_postgres::{Client, Row};

use crate::postgres::error::failure;
use crate::postgres::link::text;

const COLUMNS: &str = "cluster, topic, topic_id, partition, offsets";

pub(super) enum Claim {
    Granted,
    /// The offsets lie before some that are held, as when a gap is filled. Their rows would overwrite newer ones, so the
    /// later offsets have been given up instead, to be read again after them.
    Rewound,
}

pub(super) async fn held(client: &Client, scope: &str) -> Result<OffsetSet, Error> {
    let query = format!("SELECT {COLUMNS} FROM schemaduct.offsets WHERE scope = $1");
    parse(&client.query_typed(&query, &[text(&scope)]).await.map_err(failure)?)
}

/// Adds `covered` in the open transaction, and locks its partitions.
pub(super) async fn claim(client: &Client, scope: &str, covered: &OffsetSet) -> Result<Claim, Error> {
    if covered.is_empty() {
        return Ok(Claim::Granted);
    }
    let none = covered.iter().map(|(partition, _)| (partition, OffsetRanges::new()));
    let mut stored = upsert(client, scope, none, "o.offsets").await?;
    if let Some((partition, _)) = stored.intersection(covered).iter().next() {
        return Err(Error::conflict(format_args!("the tables already hold these offsets of {partition}")));
    }
    let from_start = |(partition, own): (&PartitionId, &OffsetRanges)| {
        (partition.clone(), (own.start().unwrap_or(0)..u64::MAX).into())
    };
    let later = stored.intersection(&covered.iter().map(from_start).collect());
    let claim = if later.is_empty() { Claim::Granted } else { Claim::Rewound };
    match claim {
        Claim::Granted => stored.add(covered),
        Claim::Rewound => stored.subtract(&later),
    }
    let new = covered.iter().map(|(partition, _)| (partition, stored.get(partition).clone()));
    upsert(client, scope, new, "excluded.offsets").await.map(|_| claim)
}

/// Gives a partition that has a row the offsets of the expression `existing`, and returns what all then have.
async fn upsert(
    client: &Client,
    scope: &str,
    partitions: impl Iterator<Item = (&PartitionId, OffsetRanges)>,
    existing: &str,
) -> Result<OffsetSet, Error> {
    let (clusters, topics, ids, numbers, offsets): (Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>) =
        partitions.map(|(id, own)| (&id.cluster, &id.topic, &id.topic_id, id.partition, own.to_string())).collect();
    let statement = format!(
        "INSERT INTO schemaduct.offsets AS o (scope, {COLUMNS}) SELECT $1, * FROM unnest($2, $3, $4, $5, $6)
         ON CONFLICT (scope, cluster, topic, topic_id, partition) DO UPDATE SET offsets = {existing} RETURNING {COLUMNS}"
    );
    let parameters = [
        text(&scope),
        (&clusters, Type::TEXT_ARRAY),
        (&topics, Type::TEXT_ARRAY),
        (&ids, Type::TEXT_ARRAY),
        (&numbers, Type::INT4_ARRAY),
        (&offsets, Type::TEXT_ARRAY),
    ];
    parse(&client.query_typed(&statement, &parameters).await.map_err(failure)?)
}

fn parse(rows: &[Row]) -> Result<OffsetSet, Error> {
    let parse = |row: &Row| {
        let id = PartitionId { cluster: row.get(0), topic: row.get(1), topic_id: row.get(2), partition: row.get(3) };
        let offsets = row.get::<_, &str>(4).parse().map_err(|why| Error::failed(why).at("schemaduct.offsets"))?;
        Ok((id, offsets))
    };
    rows.iter().map(parse).collect()
}
