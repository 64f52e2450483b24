//! Whether Doris lists the warehouse's tables to the user, and why not.

use std::collections::BTreeSet;

use super::advice::{access_or, refresh_catalog};
use super::report::{MOST_NAMED, Report, some_of};
use super::storage::Stored;
use crate::doris::Session;
use refreshd_core::model::{DorisError, DorisErrorKind, DorisListing, TableName, counted};

const FIX_CATALOG: &str = "check that the FEs can read the catalog's metastore and storage";
const FIX_DATABASE: &str = "one table that Doris cannot open, such as one with a corrupt schema \
    file, fails its whole database: repair or remove it";
const FIX_TABLE: &str = "check that Doris reads the same warehouse, or add the table to `exclude`";

/// Gives the listing, if Doris made one.
pub async fn examine(
    session: &mut Session,
    user: &str,
    catalog: &str,
    stored: Option<&Stored>,
    report: &mut Report,
) -> Option<DorisListing> {
    let mut cannot_list = |subject: &str, error: &DorisError, fix| {
        let message = format!("Doris cannot list its tables: {error}");
        (report.check("grants").of(subject)).warn(message, access_or(error, catalog, user, fix));
    };
    let listing = session.list(catalog).await;
    let listing = (listing.inspect_err(|error| cannot_list(catalog, error, FIX_CATALOG))).ok()?;
    for (database, error) in listing.unreadable.iter().take(MOST_NAMED) {
        cannot_list(&format!("{catalog}.{database}"), error, FIX_DATABASE);
    }
    let in_doris = BTreeSet::from_iter(listing.tables.iter().map(TableName::to_lowercase));
    let stored = stored.iter().flat_map(|it| it.survey.inventory.tables());
    let mut unlisted = Vec::from_iter(stored.filter(|it| it.1.is_shown()).map(|it| it.0));
    unlisted.retain(|it| listing.visibility.shows(it) && !in_doris.contains(&it.to_lowercase()));
    unlisted.retain(|table| (listing.unreadable.iter()).all(|(it, _)| *it != table.database));
    // A listing hides a table that is denied, too new or unreadable alike. `DESC` tells which.
    for table in unlisted.iter().take(MOST_NAMED) {
        let check = report.check("grants").of(format!("{catalog}.{table}"));
        let Err(error) = session.describe(catalog, table).await else {
            check.ok("can be used, and Doris will list it after a while or after REFRESH CATALOG");
            continue;
        };
        let fix = match error.kind {
            DorisErrorKind::NotFound => format!(
                "run {} so that Doris lists new tables. If it is still missing, {FIX_TABLE}",
                refresh_catalog(catalog)
            ),
            _ => access_or(&error, catalog, user, FIX_TABLE),
        };
        check.warn(
            format!("Doris cannot open it, so its refreshes fail: {error}"),
            fix,
        );
    }
    let check = report.check("grants").of(catalog);
    if unlisted.is_empty() {
        check.ok(format!(
            "{user} sees {}",
            counted(listing.tables.len(), "table")
        ));
    } else if let Some(untried @ [_, ..]) = unlisted.get(MOST_NAMED..) {
        check.skip(format!(
            "Doris does not list these either: {}",
            some_of(untried)
        ));
    }
    Some(listing)
}
