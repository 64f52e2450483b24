//! Whether snapshots last as long as a job, which should not overwrite anything if they do not.

use std::time::Duration;

use super::report::seconds;
use super::{FallbackBranch, Outlook, Timeline};
use crate::model::{Policy, ShortLived, TableName, format_duration};

/// What says how long a table's snapshots last.
pub enum Known<'a> {
    Seen(&'a Timeline, Option<FallbackBranch>, Policy),
    Configured(Outlook),
}

pub fn too_short_for(job: Duration, name: &TableName, known: Known) -> Option<ShortLived> {
    let runs = format_duration(job);
    let (life, advice) = match known {
        Known::Seen(_, Some(it), _) if it.life < job => (
            it.life,
            format!("The job may run for {runs}. {}", it.reason),
        ),
        Known::Seen(timeline, _, mut policy) => {
            let judged = timeline.latest().map(|_| timeline.judge(&policy))?;
            let life = judged.outlook.cautious_life.filter(|life| *life < job)?;
            let lasts = format_duration(life);
            let finding =
                format!("Snapshots can expire after {lasts}, and the job may run for {runs}.");
            policy.max_query_duration = job;
            let remedy = timeline.remedy(name, &judged, &policy);
            (life, remedy.advice(&finding))
        }
        Known::Configured(outlook) => (
            outlook.cautious_life.filter(|life| *life < job)?,
            format!(
                "The configured retention is shorter than the job's {runs}. Keep snapshots longer, \
                 restart the Flink jobs, and raise `policy.retention` to match."
            ),
        ),
    };
    Some(ShortLived {
        table: name.to_string(),
        lifetime_seconds: seconds(life),
        advice,
    })
}
