//! Tables that are checked after every commit.

use super::*;

/// A writer that expires as Paimon does, by options that need not be the schema's.
struct Watched {
    held: Vec<Stamp>,
    schema: SchemaFacts,
    running: Retention,
    millis: i64,
    clues: Clues,
    timeline: Timeline,
}

impl Watched {
    fn new(declared: Retention) -> Self {
        let mut empty = holding(1, &[], declared);
        (empty.state.snapshots, empty.new_snapshots) = (None, Vec::new());
        Self {
            held: Vec::new(),
            timeline: Timeline::new(&empty, &Policy::default()),
            schema: empty.state.schema,
            running: declared,
            millis: 0,
            clues: Clues::default(),
        }
    }

    fn commit(&mut self, count: usize, gap_seconds: f64) -> Verdict {
        for _ in 0..count {
            self.millis += (gap_seconds * 1000.0) as i64;
            self.held.push(Stamp {
                id: self.held.last().map_or(1, |last| last.id + 1),
                time_millis: self.millis,
            });
            let old_before = self.millis - self.running.time_retained.as_millis() as i64;
            while self.held.len() > self.running.min as usize
                && (self.held[0].time_millis < old_before
                    || self
                        .running
                        .max
                        .is_some_and(|max| self.held.len() > max as usize))
            {
                self.held.remove(0);
            }
            self.poll(false);
        }
        self.timeline.verdict
    }

    fn poll(&mut self, rewritten: bool) {
        let latest = self.held[self.held.len() - 1];
        let snapshots = Some(SnapshotRange {
            earliest: self.held[0],
            latest,
            latest_fingerprint: 0,
        });
        let schema = self.schema.clone();
        let seen = Observation {
            state: TableState {
                schema,
                snapshots,
                hint: None,
            },
            new_snapshots: vec![latest],
            rewritten,
            clues: self.clues,
        };
        self.timeline.absorb(seen, &Policy::default());
    }

    fn expire_all_but(&mut self, count: usize) {
        self.held.drain(..self.held.len() - count);
    }

    fn refusal(&self, job_seconds: u64) -> Option<String> {
        let (name, job) = (TableName::new("ods", "t"), Duration::from_secs(job_seconds));
        too_short_for(job, &name, (Some(&self.timeline), None), Policy::default())
            .map(|it| it.advice)
    }
}

#[test]
fn an_altered_table_waits_for_its_restart_and_is_then_ok_while_it_refills() {
    let mut table = Watched::new(keeping(10, Some(20), 3600));
    assert_eq!(table.commit(40, 10.0), Verdict::Unsafe);
    for max in [150, 200] {
        table.schema.id += 1;
        table.schema.declared.max = Some(max);
        assert_eq!(table.commit(30, 10.0), Verdict::Unsafe);
        let advice = table.refusal(600).unwrap();
        assert!(advice.contains("restart") && !advice.contains("SET") && !advice.contains("hints"));
    }
    table.running = table.schema.declared;
    assert_eq!(
        (table.commit(3, 10.0), table.refusal(600)),
        (Verdict::Ok, None)
    );
}

#[test]
fn one_cleanup_is_no_limit_but_a_regular_one_is() {
    let mut table = Watched::new(Retention::default());
    table.commit(400, 10.0);
    table.expire_all_but(2);
    for _ in 0..60 {
        assert_eq!(table.commit(1, 10.0), Verdict::Ok);
    }
    table.expire_all_but(2);
    for _ in 0..60 {
        assert_eq!(table.commit(1, 10.0), Verdict::Unsafe);
    }
    assert_eq!(table.commit(5, 10.0), Verdict::Ok);
}

#[test]
fn a_hidden_time_limit_is_not_forgotten_while_the_history_refills_after_a_stall() {
    let mut table = Watched::new(Retention::default());
    table.running = keeping(2, None, 300);
    assert_eq!(table.commit(40, 10.0), Verdict::Unsafe);
    table.commit(1, 900.0);
    for _ in 0..40 {
        assert_eq!(table.commit(1, 10.0), Verdict::Unsafe);
    }
    let advice = table.refusal(600).unwrap();
    assert!(
        advice.contains("SQL hints") && !advice.contains("ALTER"),
        "{advice}"
    );
}

#[test]
fn a_purge_of_a_short_history_is_no_limit() {
    let mut table = Watched::new(Retention::default());
    table.commit(3, 10.0);
    (table.running, table.clues.begins_afresh) = (keeping(1, Some(1), 0), true);
    assert_eq!(table.commit(1, 10.0), Verdict::Ok);
}

#[test]
fn a_rollback_leaves_the_verdict_as_it_was() {
    let mut table = Watched::new(keeping(10, Some(100), 3600));
    assert_eq!(table.commit(150, 10.0), Verdict::Ok);
    table.held.truncate(5);
    table.poll(true);
    assert_eq!(
        (table.timeline.verdict, table.commit(3, 10.0)),
        (Verdict::Ok, Verdict::Ok)
    );
}

#[test]
fn a_write_only_table_is_unsafe_only_while_a_compaction_job_expires_it() {
    let mut table = Watched::new(keeping(10, Some(20), 3600));
    (table.schema.is_write_only, table.running.min) = (true, u32::MAX);
    assert_eq!(
        (table.commit(50, 10.0), table.refusal(86_400)),
        (Verdict::Ok, None)
    );
    table.running.min = 10;
    assert_eq!(table.commit(5, 10.0), Verdict::Unsafe);
    assert!(
        table
            .refusal(600)
            .unwrap()
            .contains("the job that compacts")
    );
    table.running.min = u32::MAX;
    assert_eq!(table.commit(5, 10.0), Verdict::Ok);
}

#[test]
fn a_batch_table_is_judged_by_its_pauses_and_by_whether_one_run_fills_it() {
    let after_ten_hours = |commits: usize| {
        let mut table = Watched::new(keeping(10, Some(20), 86_400));
        for _ in 0..10 {
            table.commit(1, 3590.0);
            table.commit(commits - 1, 0.2);
        }
        table.timeline.verdict
    };
    assert_eq!([5, 30].map(after_ten_hours), [Verdict::Ok, Verdict::Unsafe]);
}

#[test]
fn the_advised_count_is_enough_for_a_job_that_commits_five_times_a_second() {
    for is_batch in [false, true] {
        let mut table = Watched::new(keeping(10, Some(20), 3600));
        table.clues.is_batch = is_batch;
        assert_eq!(table.commit(40, 0.2), Verdict::Unsafe);
        let advice = table.refusal(600).unwrap();
        let (_, advised) = advice.split_once("num-retained.max' = '").unwrap();
        let count: u32 = advised.split('\'').next().unwrap().parse().unwrap();
        assert!(count >= 5 * 600, "{advice}");
    }
}

#[test]
fn a_commit_in_the_middle_of_a_check_is_not_taken_for_a_shorter_retention() {
    let mut table = Watched::new(Retention::default());
    table.clues.is_batch = true;
    table.commit(30, 0.17);
    table.commit(1, 3606.0);
    table.commit(7, 0.17);
    // The check sees the next commit's expiry, and not that commit.
    table.running.min -= 1;
    assert_eq!(table.commit(22, 0.17), Verdict::Ok);
}
