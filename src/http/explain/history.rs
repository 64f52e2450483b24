//! Refreshes and expiries, as sentences.

use std::collections::HashSet;

use super::cell::{Cell, Grid, Tone, clock, grid, text, toned};
use refreshd_core::model::{Happened, Happening, Outcome, Reason, RecentEntry, Refreshed, Scope};

const ENTRIES_SHOWN: usize = 10;

/// Such as "Refreshed 3s ago, because the table had changed."
pub fn refreshed(is_dry_run: bool, detail: &str, reason: Reason) -> String {
    match is_dry_run {
        true => format!("Would have refreshed{detail} {}.", why(reason)),
        false => format!("Refreshed{detail} {}.", why(reason)),
    }
}

fn why(reason: Reason) -> &'static str {
    match reason {
        Reason::Start => "because refreshd had just started",
        Reason::NewTable => "because the table was new",
        Reason::Staleness => "because the table had changed",
        Reason::Expiry => "before its cached snapshot could expire",
        Reason::FloorGone => "because its cached snapshot had been deleted",
        Reason::Rewritten => "because the table was rolled back, re-created or fast-forwarded",
        Reason::Schema => "because its schema had changed",
        Reason::Blind => "because refreshd could not check for changes in time",
        Reason::Timer => "on a timer (hourly, or refresh_catalog_every)",
        Reason::Dag => "before a scheduled DAG started",
        Reason::Barrier => "because a job called the barrier",
        Reason::Overload => "because refreshing tables one by one was too slow, or failed",
        Reason::MasterChanged => "because the Master changed before a refresh was confirmed",
        Reason::Settle => "once more after its last change, in case a slow load kept old data",
    }
}

pub fn of_table(happenings: &[Happening]) -> Grid {
    let rows = rows(happenings.iter()).map(Vec::from);
    grid(&["Time", "What happened"], rows)
}

pub fn of_all_tables(entries: &[RecentEntry]) -> Grid {
    let rows = rows(entries.iter().take(ENTRIES_SHOWN).map(|it| &it.happening));
    let rows = rows.zip(entries).map(|([time, sentence], it)| {
        let table = format!("{}.{}", it.catalog, it.table.as_deref().unwrap_or("*"));
        vec![time, text(table), sentence]
    });
    grid(&["Time", "Table", "What happened"], rows)
}

fn rows<'a>(happenings: impl Iterator<Item = &'a Happening>) -> impl Iterator<Item = [Cell; 2]> {
    let (mut said, bad) = (HashSet::new(), |it: String| toned(it, Tone::Bad));
    happenings.map(move |it| {
        let (at, since) = (clock(it.at), clock(it.since.unwrap_or(it.at)));
        let mut sentence = match &it.what {
            Happened::Miss { floor_snapshot, .. } => bad(format!(
                "Snapshot {floor_snapshot} was deleted while cached, between {since} and {at}."
            )),
            Happened::Refresh(Refreshed {
                scope,
                reason,
                outcome,
                error,
            }) => match error {
                Some(it) if !said.insert(it) => bad("A refresh failed, as above.".into()),
                Some(error) => bad(format!("A refresh failed: {error}")),
                None => {
                    let what = (*scope == Scope::Catalog).then_some(" the whole catalog");
                    let is_dry_run = *outcome == Outcome::DryRun;
                    text(refreshed(is_dry_run, what.unwrap_or(""), *reason))
                }
            },
        };
        sentence.note = (it.times > 1).then(|| format!("{} times since {since}", it.times));
        [toned(at, Tone::Plain), sentence]
    })
}
