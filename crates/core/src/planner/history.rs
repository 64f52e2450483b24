//! What has happened to a table or a catalog, for the status. No decision reads it.

use std::collections::VecDeque;
use std::ops::Range;

use crate::model::{Happening, Moment, Verdict};

const RECORDS_OF_A_TABLE: usize = 4;

/// A refresh or an expiry.
pub type Record = Happening<Moment>;
/// A floor that was deleted, the earliest snapshot that is left, and when that happened.
pub type Expiry = (i64, i64, Range<Moment>);

/// The latest records, newest first, each with its subject. Routine ones push out no incident.
#[derive(Clone, Default)]
pub struct Records<Subject> {
    pub routine: VecDeque<(Subject, Record)>,
    pub incidents: VecDeque<(Subject, Record)>,
}

impl<Subject: PartialEq> Records<Subject> {
    /// Keeps `most` of each kind.
    pub fn add(&mut self, subject: Subject, mut record: Record, most: usize) {
        let error = |record: &Record| record.refresh().map(|it| it.error.clone());
        let is_repeat = |it: &(Subject, Record)| it.0 == subject && error(&it.1) == error(&record);
        let repeated = self.incidents.iter().position(is_repeat);
        if let Some((_, earlier)) = repeated.and_then(|it| self.incidents.remove(it)) {
            record.since = earlier.since.or(Some(earlier.at));
            record.times = earlier.times.saturating_add(1);
        }
        let records = match error(&record) {
            Some(None) => &mut self.routine,
            _ => &mut self.incidents,
        };
        records.truncate(most - 1);
        records.push_front((subject, record));
    }

    /// In no order.
    pub fn all(&self) -> impl Iterator<Item = &(Subject, Record)> {
        self.routine.iter().chain(&self.incidents)
    }
}

#[derive(Clone, Default)]
pub struct TableHistory {
    pub records: Records<()>,
    /// It ends at `NEVER` while an FE may still hold the deleted snapshot.
    pub last_expiry: Option<Range<Moment>>,
    pub rewritten_at: Moment,
    pub worst_verdict_told: Verdict,
}

impl TableHistory {
    pub fn add(&mut self, record: Record) {
        self.records.add((), record, RECORDS_OF_A_TABLE);
    }

    /// When the expiry that is still going on began.
    pub fn expired_since(&self) -> Option<Moment> {
        let expiry = self.last_expiry.as_ref()?;
        (expiry.end == Moment::NEVER).then_some(expiry.start)
    }
}
