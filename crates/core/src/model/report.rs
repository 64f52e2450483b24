//! What `plan` and the status say of one table. Unknown or unlimited is `None`.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Retention, TableName};
use crate::labels;

labels! {
    /// Ordered worst first.
    #[derive(Default)]
    Verdict {
        /// Even `min_refresh_interval` cannot protect the longest query.
        Unsafe = "unsafe",
        Unreadable = "unreadable",
        /// Safety needs refreshes closer together than the fan-out window.
        Tight = "tight",
        /// Doris lists the table and the warehouse does not.
        Unwatched = "unwatched",
        #[default]
        Ok = "ok",
        Empty = "empty",
    }
}

labels! {
    RetentionSource {
        Schema = "schema",
        Config = "config",
        Observed = "observed",
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct DeclaredRetention {
    pub min: u32,
    pub max: Option<u32>,
    #[serde(serialize_with = "whole_when_possible")]
    pub time_retained_seconds: f64,
}

impl From<Retention> for DeclaredRetention {
    fn from(retention: Retention) -> Self {
        Self {
            min: retention.min,
            max: retention.max,
            time_retained_seconds: retention.time_retained.as_secs_f64(),
        }
    }
}

fn whole_when_possible<S: serde::Serializer>(seconds: &f64, to: S) -> Result<S::Ok, S::Error> {
    if seconds.fract() == 0.0 {
        to.serialize_u64(*seconds as u64)
    } else {
        to.serialize_f64(*seconds)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TableReport {
    pub catalog: Arc<str>,
    pub database: Arc<str>,
    pub table: Arc<str>,
    pub latest_snapshot: Option<i64>,
    pub earliest_snapshot: Option<i64>,
    pub schema_id: Option<i64>,
    pub declared: Option<DeclaredRetention>,
    pub retention_source: Option<RetentionSource>,
    pub commit_interval_seconds: Option<f64>,
    /// From a snapshot's successor to its expiry.
    pub lifetime_seconds: Option<f64>,
    /// The longest query that refreshes can protect. Below `max_query_duration`, it is `unsafe`.
    pub longest_safe_query_seconds: Option<f64>,
    /// The time between routine refreshes while the table keeps changing.
    pub interval_seconds: Option<f64>,
    pub verdict: Verdict,
    pub advice: Option<String>,
    /// What the advice asks for, in the same words for every table that needs the same change.
    pub fix: Option<String>,
    /// The `ALTER TABLE` in the advice, if it has one.
    pub alter_statement: Option<String>,
}

impl TableReport {
    /// For a trouble that no change of the table's retention mends.
    pub fn overrule(&mut self, verdict: Verdict, advice: String, fix: Option<String>) {
        (self.verdict, self.advice) = (verdict, Some(advice));
        (self.fix, self.alter_statement) = (fix, None);
    }

    pub fn name(&self) -> TableName {
        TableName::new(self.database.clone(), self.table.clone())
    }
}
