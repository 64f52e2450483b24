//! Why a table's snapshots do not last, and the change that makes them.

use std::time::Duration;

use super::cadence::{SAFETY_FACTOR, times};
use super::evidence::Limit;
use super::outlook::{Outlook, margin};
use super::{FallbackBranch, Timeline};
use crate::model::{
    Policy, ShortLived, TableName, Verdict, format_duration, quote_identifier, to_seconds,
};
use crate::paimon::{MAX_KEY, MIN_KEY, TIME_RETAINED_KEY};

/// An advised age is a multiple of this, so that it does not move with the cadence.
const AGE_STEP_MINUTES: u64 = 5;
/// An advised count leaves room for a checkpoint and a compaction each second, so that age decides.
const SNAPSHOTS_PER_MINUTE: u64 = 120;

const REMOVE_HIDDEN: &str = "remove retention options from the writer's SQL hints, from compaction \
    jobs and from expire_snapshots calls, and restart the job that had them.";

pub(super) struct Remedy {
    /// Names no table, and holds no figure that moves from one commit to the next.
    pub fix: String,
    pub statement: Option<String>,
}

impl Remedy {
    /// `finding` is a sentence that says what is wrong.
    pub fn advice(&self, finding: &str) -> String {
        match &self.statement {
            Some(statement) => format!("{finding} {} In Flink: {statement}", self.fix),
            None => format!("{finding} {}", self.fix),
        }
    }
}

impl Timeline {
    /// How to make the table safe for the longest query of `policy`.
    pub(super) fn remedy(&self, name: &TableName, outlook: &Outlook, policy: &Policy) -> Remedy {
        let schema = &self.state.schema;
        let is_configured = self.stated_retention(policy) != schema.declared;
        let by_schema = Outlook::new(schema.declared, outlook.cadence, policy);
        let is_schema_in_force = outlook.limit == Limit::Stated && !is_configured;
        let options = (is_schema_in_force || by_schema.verdict != Verdict::Ok)
            .then(|| self.options_for(outlook, policy).join(", "))
            .filter(|options| !options.is_empty());
        let job = match schema.is_write_only {
            true => "the job that compacts the table",
            false => "the job that writes the table",
        };
        let cause = match outlook.limit {
            Limit::Earlier(_) => Some(format!(
                "The retention from before the last ALTER TABLE is still in force: restart {job}, \
                 and see that it does not set that retention itself."
            )),
            Limit::Unrecorded(_) => Some(format!(
                "Snapshots expire sooner than the schema says: {REMOVE_HIDDEN}"
            )),
            Limit::Short(_) => Some(format!(
                "The table holds fewer snapshots than its schema keeps. After a cleanup, a \
                 rollback or a long pause, this passes by itself. If the earliest snapshot moves \
                 on as the table commits, {REMOVE_HIDDEN}"
            )),
            _ if is_configured => Some(format!(
                "`retention` in refreshd's configuration is shorter than the schema's: keep \
                 snapshots longer in {job}, restart it, and raise `retention` to match."
            )),
            _ => None,
        };
        let fix = match (cause, &options) {
            (Some(cause), Some(options)) => format!("{cause} Before the restart, set {options}."),
            (Some(cause), None) => cause,
            (None, Some(options)) => format!(
                "Set {options} and restart {job}, which keeps its old options until it is restarted."
            ),
            (None, None) => format!(
                "Each batch expires snapshots of the last: add the pause between batches to \
                 {TIME_RETAINED_KEY}."
            ),
        };
        let [database, table] = [&name.database, &name.table].map(|it| quote_identifier(it));
        let statement = options.map(|it| format!("ALTER TABLE {database}.{table} SET ({it});"));
        Remedy { fix, statement }
    }

    /// Only values above the declared ones, so each is a change and none cuts what is kept.
    fn options_for(&self, outlook: &Outlook, policy: &Policy) -> Vec<String> {
        let declared = self.state.schema.declared;
        let interval = policy.fanout_window.max(policy.min_refresh_interval);
        let lost = margin(policy).saturating_add(interval);
        // With a quarter to spare, so that the verdict does not turn on the next fast commit.
        let life = times(policy.max_query_duration.saturating_add(lost), 1.25);
        let gap = outlook.cadence.map_or(1.0, |it| it.typical.as_secs_f64());
        let pause = outlook.cadence.map_or(Duration::ZERO, |it| it.pause());
        let commits = life.as_secs_f64() * SAFETY_FACTOR / gap.max(0.001);
        let count = (commits.ceil() as u64).saturating_add(1);
        let age = life.saturating_add(pause);
        // An age that had to outlast a slow table's pauses would vary as much as they do.
        let is_slow = pause >= life;

        let mut options = Vec::new();
        let mut set = |key: &str, value: String| options.push(format!("'{key}' = '{value}'"));
        let minutes = (age.as_secs().div_ceil(60)).next_multiple_of(AGE_STEP_MINUTES);
        let as_int = |count: u64| count.min(i32::MAX as u64).to_string();
        if u64::from(declared.min) < count && declared.time_retained < age {
            match is_slow {
                true => set(MIN_KEY, as_int(count)),
                false => set(TIME_RETAINED_KEY, format!("{minutes} min")),
            }
        }
        if declared.max.is_some_and(|max| u64::from(max) < count) {
            let usual = minutes.max(1).saturating_mul(SNAPSHOTS_PER_MINUTE);
            let roomy = usual.saturating_mul(count.div_ceil(usual).next_power_of_two());
            set(MAX_KEY, as_int(if is_slow { count } else { roomy }));
        }
        options
    }
}

/// The refusal of a job that would outlast the snapshots of a table, or of its fallback branch.
/// A table that was never `seen` is judged by the configuration.
pub fn too_short_for(
    job: Duration,
    name: &TableName,
    (seen, branch): (Option<&Timeline>, Option<FallbackBranch>),
    mut policy: Policy,
) -> Option<ShortLived> {
    let outlook = seen.map_or(Some(Outlook::assume(&policy)), |it| it.judge(&policy))?;
    let branch = branch.filter(|it| it.life < job);
    let life = branch.as_ref().map_or(outlook.life(), |it| it.life);
    let [lasts, runs] = (life < job).then_some([life, job])?.map(format_duration);
    let finding = format!("Snapshots can expire after {lasts}, and the job may run for {runs}.");
    policy.max_query_duration = job;
    let advice = match (branch, seen) {
        (Some(branch), _) => format!("The job may run for {runs}. {}", branch.reason),
        (_, Some(seen)) => seen.remedy(name, &outlook, &policy).advice(&finding),
        _ => format!(
            "The configured retention is shorter than the job's {runs}. Keep snapshots longer, \
             restart the Flink jobs, and raise `policy.retention` to match."
        ),
    };
    Some(ShortLived {
        table: name.to_string(),
        lifetime_seconds: to_seconds(life),
        advice,
    })
}
