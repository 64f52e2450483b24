//! A catalog with no warehouse, of which only the configuration speaks.

use std::time::Duration;

use super::outlook::{Outlook, longest_safe_query};
use super::report::{describe, shortfall};
use crate::model::{
    CatalogSettings, Policy, RetentionOptions, TableName, TableReport, Verdict, to_seconds,
};

/// Every policy that a table of the catalog can have.
fn policies(catalog: &CatalogSettings) -> impl Iterator<Item = Policy> {
    let mut stacked = catalog.policy;
    let overridden = catalog.overrides.iter().flat_map(move |entry| {
        stacked = stacked.patched(&entry.patch);
        [catalog.policy.patched(&entry.patch), stacked]
    });
    overridden.chain([catalog.policy])
}

/// The outlook of the policy that leaves its longest query the least time to spare.
pub fn blind_outlook(catalog: &CatalogSettings) -> (Outlook, Policy) {
    let spare = |(outlook, policy): &(Outlook, Policy)| {
        let spare = outlook.life().saturating_sub(policy.max_query_duration);
        (outlook.verdict, spare, outlook.life())
    };
    let outlooks = policies(catalog).map(|policy| (Outlook::assume(&policy), policy));
    outlooks.min_by_key(spare).expect("it has its own policy")
}

/// One statement serves every table of a catalog that cannot be seen, so the shortest rules.
pub fn blind_interval(catalog: &CatalogSettings) -> Duration {
    let intervals = policies(catalog).map(|it| it.interval(Outlook::assume(&it).life()));
    intervals.min().unwrap_or_default()
}

/// The same, if only expiry mattered.
pub fn blind_safe_interval(catalog: &CatalogSettings) -> Duration {
    let intervals = policies(catalog).map(|it| it.safe_interval(Outlook::assume(&it).life()));
    intervals.min().unwrap_or_default()
}

/// Whether nothing says how long the tables of a catalog with no warehouse keep their snapshots.
pub fn assumes_default_retention(catalog: &CatalogSettings) -> bool {
    let patches = catalog.overrides.iter().map(|entry| entry.patch.retention);
    catalog.warehouse.is_none()
        && (patches.chain([catalog.policy.retention])).all(|set| set == RetentionOptions::default())
}

/// A report on all its tables, as `*.*`, and the policy that it follows. With no `retention` the
/// best verdict is `unwatched`.
pub fn blind_report(catalog: &CatalogSettings) -> (TableReport, Policy) {
    let (outlook, policy) = blind_outlook(catalog);
    let longest = (outlook.cautious_life).map(|life| longest_safe_query(life, &policy));
    let assumption = "With no `warehouse` and no `retention`, refreshd assumes Paimon's defaults \
        (snapshots kept for 1h) and cannot tell whether the tables keep them.";
    let fix = "Keep snapshots longer and set `retention` to match, or lower `max_query_duration`.";
    let fix = (outlook.verdict != Verdict::Ok).then_some(fix.to_owned());
    let figures = longest.map(|longest| shortfall(longest, &policy));
    let (best, advice) = match (assumes_default_retention(catalog), figures) {
        (false, figures) => (Verdict::Ok, figures.unwrap_or_default()),
        (true, Some(it)) if fix.is_some() => (Verdict::Unwatched, format!("{assumption} {it}")),
        (true, _) => (Verdict::Unwatched, assumption.to_owned()),
    };
    let mut report = TableReport {
        lifetime_seconds: outlook.lifetime.map(to_seconds),
        commit_interval_seconds: outlook.cadence.map(|cadence| to_seconds(cadence.typical)),
        longest_safe_query_seconds: longest.map(to_seconds),
        interval_seconds: Some(to_seconds(blind_interval(catalog))),
        ..describe(&catalog.name, &TableName::new("*", "*"), None, &policy)
    };
    report.overrule(outlook.verdict.min(best), advice, fix);
    (report, policy)
}
