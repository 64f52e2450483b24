//! A verdict in the words of `plan` and the status.

use std::sync::Arc;
use std::time::Duration;

use super::evidence::Limit;
use super::outlook::{Outlook, longest_safe_query};
use super::timeline::Timeline;
use crate::model::{
    Policy, RetentionSource, TableName, TableReport, Verdict, format_duration, to_seconds,
};
use crate::paimon::TIME_RETAINED_KEY;

/// Of a table that was never `seen`, only the name and the interval are known.
pub fn describe(
    catalog: &Arc<str>,
    name: &TableName,
    seen: Option<&Timeline>,
    policy: &Policy,
) -> TableReport {
    let interval = |outlook: &Outlook| {
        let is_limited = outlook.cautious_life.or(policy.max_staleness).is_some();
        is_limited.then(|| to_seconds(policy.interval(outlook.life())))
    };
    let mut report = TableReport {
        catalog: catalog.clone(),
        database: name.database.clone(),
        table: name.table.clone(),
        ..TableReport::default()
    };
    let Some(timeline @ Timeline { state, .. }) = seen else {
        report.interval_seconds = interval(&Outlook::assume(policy));
        return report;
    };
    let outlook = timeline.judge(policy).unwrap_or_default();
    let longest = (outlook.cautious_life).map(|life| longest_safe_query(life, policy));
    let measured = state.snapshots.and(timeline.measured);
    let cadence = measured.map(|it| outlook.cadence.unwrap_or(it));
    let is_declared = timeline.stated_retention(policy) == state.schema.declared;
    let is_short = matches!(timeline.verdict, Verdict::Tight | Verdict::Unsafe);
    let remedy = is_short.then(|| timeline.remedy(name, &outlook, policy));
    TableReport {
        latest_snapshot: state.snapshots.map(|range| range.latest.id),
        earliest_snapshot: state.snapshots.map(|range| range.earliest.id),
        schema_id: Some(state.schema.id),
        declared: Some(state.schema.declared.into()),
        retention_source: Some(match outlook.limit {
            Limit::Stated | Limit::Dormant if is_declared => RetentionSource::Schema,
            Limit::Stated | Limit::Dormant => RetentionSource::Config,
            _ => RetentionSource::Observed,
        }),
        commit_interval_seconds: cadence.map(|it| to_seconds(it.typical)),
        lifetime_seconds: outlook.lifetime.map(to_seconds),
        longest_safe_query_seconds: longest.map(to_seconds),
        interval_seconds: state.snapshots.and(interval(&outlook)),
        verdict: timeline.verdict,
        advice: match &remedy {
            Some(remedy) => Some(remedy.advice(&shortfall(longest.unwrap_or_default(), policy))),
            None => caveat(&outlook, policy),
        },
        alter_statement: remedy.as_ref().and_then(|it| it.statement.clone()),
        fix: remedy.map(|remedy| remedy.fix),
        ..report
    }
}

/// The two figures that a verdict compares.
pub(super) fn shortfall(longest: Duration, policy: &Policy) -> String {
    let safe = match longest.is_zero() {
        true => "No query is safe".to_owned(),
        false => format!("The longest safe query is {}", format_duration(longest)),
    };
    format!("{safe}, and {}.", max_query_in_words(policy))
}

/// Says when the figure is one that nobody may have chosen.
pub fn max_query_in_words(policy: &Policy) -> String {
    let is_default = policy.max_query_duration == Policy::default().max_query_duration;
    let note = if is_default { " (the default)" } else { "" };
    let limit = format_duration(policy.max_query_duration);
    format!("max_query_duration is {limit}{note}")
}

/// What `ok` does not cover.
fn caveat(outlook: &Outlook, policy: &Policy) -> Option<String> {
    if outlook.ends_with_next_batch {
        return Some(format!(
            "The history is one run of a batch job. If each run expires the last, a query that is \
             running when a batch starts can fail. A {TIME_RETAINED_KEY} of twice the pause \
             between batches prevents that."
        ));
    }
    let if_enforced = Outlook::new(outlook.retention, outlook.cadence, policy).verdict;
    (outlook.limit == Limit::Dormant && if_enforced != Verdict::Ok).then(|| {
        "The table is write-only, so nothing expires until a compaction job runs. That job will \
         apply the table's retention, which is too short for max_query_duration."
            .to_owned()
    })
}
