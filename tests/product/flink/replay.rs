//! Runs the real planner and probe over the recording, against a Doris that never fails.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use futures_util::FutureExt;
use refreshd_core::model::{
    CatalogSettings, ClockReading, DorisListing, Listing, Metered, Moment, Policy, Replay,
    SyncReport, TableStatus,
};
use refreshd_core::planner::{Action, Beginning, Event, Notice, Planner, PlannerSettings};
use refreshd_core::storage::probe;

use super::trace::{END_MS, Folder, Table};

/// For a check, a listing or a statement.
const LATENCY_MS: i64 = 50;
/// From a `REFRESH` until every FE has dropped its cached snapshot.
const REPLAY_MS: i64 = 500;
const STATUS_EVERY_MS: i64 = 1000;

pub struct Run {
    pub tables: Vec<TableRun>,
}

pub struct TableRun {
    pub trace: Table,
    /// When each refresh was sent.
    pub refreshes: Vec<i64>,
    /// How often refreshd said that a cached snapshot had expired.
    pub reported_expiries: usize,
    pub statuses: Vec<(i64, TableStatus)>,
}

/// Each snapshot that a query caches right after a refresh, and for how long the last FE holds it.
pub fn cached(table: &Table, refreshes: &[i64]) -> impl Iterator<Item = (i64, Range<i64>)> {
    let ends = refreshes[1..]
        .iter()
        .map(|at| at + REPLAY_MS)
        .chain([END_MS]);
    (refreshes.iter().zip(ends)).map(|(&at, end)| (table.latest(at).max(1), at + REPLAY_MS..end))
}

fn moment(millis: i64) -> Moment {
    Moment::ORIGIN + Duration::from_millis(millis.unsigned_abs())
}

pub fn replay(policy: Policy, tables: Vec<Table>) -> Run {
    let mut catalog = CatalogSettings::new("paimon", Some("recording"));
    catalog.policy = policy;
    let settings = PlannerSettings {
        catalogs: vec![catalog],
        max_statements_per_second: 20.0,
        dry_run: false,
    };
    let mut planner = Planner::new(ClockReading::at_origin(0), settings, Beginning::Start);
    let tables = tables.into_iter().map(|trace| TableRun {
        trace,
        refreshes: Vec::new(),
        reported_expiries: 0,
        statuses: Vec::new(),
    });
    let mut run = Run {
        tables: tables.collect(),
    };
    let mut agenda: BTreeMap<i64, Vec<Event>> = BTreeMap::new();
    let mut now = 0;
    while now < END_MS {
        for event in agenda.remove(&now).into_iter().flatten() {
            planner.handle(moment(now), event);
        }
        while let Some(action) = planner.poll_action(moment(now)) {
            if let Some((takes, event)) = run.perform(action, now) {
                agenda.entry(now + takes).or_default().push(event);
            }
        }
        if now % STATUS_EVERY_MS == 0 {
            run.record_status(&planner, now);
        }
        let wake = planner
            .next_wake()
            .map(|at| (at.seconds() * 1e3).ceil() as i64);
        let next_status = (now / STATUS_EVERY_MS + 1) * STATUS_EVERY_MS;
        let others = wake.into_iter().chain(agenda.keys().next().copied());
        now = others.fold(next_status, i64::min).max(now + 1);
    }
    run
}

impl Run {
    pub fn table(&self, name: &str) -> &TableRun {
        self.tables.iter().find(|it| it.trace.name == name).unwrap()
    }

    fn table_mut(&mut self, name: impl ToString) -> &mut TableRun {
        let name = name.to_string();
        self.tables
            .iter_mut()
            .find(|it| it.trace.name == name)
            .unwrap()
    }

    fn perform(&mut self, action: Action, now: i64) -> Option<(i64, Event)> {
        let names = || self.tables.iter().map(|it| it.trace.table_name()).collect();
        let event = match action {
            Action::Discover(op, _) => {
                let result = Ok(Listing {
                    tables: names(),
                    ..Listing::default()
                });
                let reading = Metered {
                    result,
                    requests: 3,
                };
                Event::Discovered(op, reading)
            }
            Action::ListDoris(op, _, skipped) => {
                let listing = DorisListing {
                    tables: names(),
                    ..DorisListing::default()
                };
                Event::DorisListed(op, Ok(listing.without(skipped)))
            }
            Action::Check(op, _, request) => {
                let table = &self.table_mut(&request.table).trace;
                let reading = probe(&Folder { table, now }, "", &request)
                    .now_or_never()
                    .unwrap();
                Event::Checked(op, reading)
            }
            Action::Refresh(op, target, _) => {
                let is_covered = |it: &&mut TableRun| {
                    (target.table.as_ref()).is_none_or(|name| *name == it.trace.table_name())
                };
                (self.tables.iter_mut().filter(is_covered)).for_each(|it| it.refreshes.push(now));
                let result = Ok(Default::default());
                Event::Refreshed(op, result)
            }
            Action::Sync(op) => {
                let replayed = Replay::Confirmed(Duration::from_millis(REPLAY_MS as u64));
                let result = Ok(SyncReport {
                    frontends: vec![("fe:9030".into(), replayed)],
                    ..SyncReport::default()
                });
                return Some((REPLAY_MS, Event::Synced(op, result)));
            }
            Action::Inspect(op, _) => {
                let result = Ok(Default::default());
                Event::Inspected(op, result)
            }
            Action::Tell(_, table, notice) => {
                if let (Notice::FloorExpired(..), Some(table)) = (notice, table) {
                    self.table_mut(table).reported_expiries += 1;
                }
                return None;
            }
            other => panic!("nothing asks for {other:?}"),
        };
        Some((LATENCY_MS, event))
    }

    fn record_status(&mut self, planner: &Planner, now: i64) {
        let clock = ClockReading {
            moment: moment(now),
            wall: Default::default(),
        };
        for table in planner.view(clock).into_status().tables {
            let name = format!("{}.{}", table.report.database, table.report.table);
            self.table_mut(name).statuses.push((now, table));
        }
    }
}
