//! Our reading of Paimon, against recordings of the real thing.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use refreshd_core::model::{
    Observation, Policy, Retention, SchemaFacts, SnapshotRange, Stamp, TableName, TableState,
};
use refreshd_core::paimon::{parse_duration, parse_retention};
use refreshd_core::verdict::{Timeline, describe};
use serde_json::Value;

pub const RELEASES: [&str; 2] = ["0.9", "2.0"];

pub fn fixture(path: &str) -> PathBuf {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    root.join("tests/data/paimon").join(path)
}

pub fn recording(path: &str) -> Value {
    serde_json::from_slice(&std::fs::read(fixture(path)).unwrap()).unwrap()
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

/// From the fields in which the recordings give Paimon's effective options.
pub fn recorded_retention(options: &Value) -> Retention {
    let number = |field: &str| options[field].as_u64().unwrap();
    Retention {
        min: number("num_retained_min") as u32,
        max: Some(number("num_retained_max") as u32).filter(|&max| max != i32::MAX as u32),
        time_retained: Duration::from_millis(number("time_retained_ms")),
    }
}

fn traces(release: &str) -> Vec<Value> {
    items(&recording(&format!("{release}/expiry-traces.json"))["traces"]).to_vec()
}

#[test]
fn durations_are_read_as_paimon_reads_them() {
    let recorded = recording("durations.json");
    assert_eq!(items(&recorded["cases"]).len(), 79);
    for case in items(&recorded["cases"]) {
        let ours = parse_duration(case["text"].as_str().unwrap());
        let ours = ours.ok().map(|duration| duration.as_millis());
        assert_eq!(ours, case["millis"].as_u64().map(u128::from), "{case}");
    }
}

#[test]
fn options_as_typed_give_the_retention_that_paimon_used() {
    for trace in RELEASES.into_iter().flat_map(traces) {
        let typed = trace["options"].as_object().unwrap().iter();
        let ours = parse_retention(typed.map(|(key, value)| (key, value.as_str().unwrap())));
        let paimons = recorded_retention(&trace["effective"]);
        assert_eq!(ours.unwrap().over(Retention::default()), paimons);
    }
}

/// A check that finds these snapshots, of which the last `new` are news.
fn observed(held: &BTreeMap<i64, Stamp>, new: usize, declared: Retention) -> Observation {
    let stamps: Vec<_> = held.values().copied().collect();
    let schema = SchemaFacts {
        id: 0,
        fingerprint: 0,
        declared,
        is_write_only: false,
        fallback_branches: Vec::new(),
    };
    let ends = stamps.first().zip(stamps.last());
    let snapshots = ends.map(|(&earliest, &latest)| SnapshotRange {
        earliest,
        latest,
        latest_fingerprint: 0,
    });
    Observation {
        state: TableState {
            schema,
            snapshots,
            hint: None,
        },
        new_snapshots: stamps[stamps.len() - new..].to_vec(),
        rewritten: false,
        clues: Default::default(),
    }
}

/// How many snapshots expired, and those to which the status still gave another commit's time, once
/// retention is `distorted`. It sees each commit before its expiry, so it need not foresee the commit.
fn replay(release: &str, distorted: fn(Retention) -> Retention) -> (usize, Vec<String>) {
    let (mut expired, mut too_soon) = (0, Vec::new());
    let policy = Policy::default();
    for trace in traces(release) {
        let mut retention = distorted(recorded_retention(&trace["effective"]));
        let mut held = BTreeMap::new();
        let empty = observed(&held, 0, retention);
        let mut timeline = Timeline::new(&empty, &policy);
        for step in items(&trace["steps"]) {
            if step["op"] == "restart_writer" {
                retention = distorted(recorded_retention(&step["effective"]));
            }
            if step["op"] != "commit" {
                continue;
            }
            let number = |field: &str| step[field].as_i64().unwrap();
            timeline.absorb(observed(&held, 0, retention), &policy);
            let new = items(&step["snapshots"]);
            for snapshot in new {
                let id = snapshot["id"].as_i64().unwrap();
                let time_millis = snapshot["time_millis"]
                    .as_i64()
                    .unwrap_or(number("before_ms"));
                held.insert(id, Stamp { id, time_millis });
            }
            timeline.absorb(observed(&held, new.len(), retention), &policy);
            let report = describe(
                &"p".into(),
                &TableName::new("db", "t"),
                Some(&timeline),
                &policy,
            );
            let kept = held.split_off(&number("earliest"));
            for (id, floor) in std::mem::replace(&mut held, kept) {
                expired += 1;
                let left = timeline.expires_after(floor, Duration::ZERO, &policy);
                if left.map(|it| it.as_secs_f64()) > report.commit_interval_seconds {
                    too_soon.push(format!("{} snapshot {id}", trace["name"]));
                }
            }
        }
    }
    (expired, too_soon)
}

#[test]
fn no_snapshot_expired_sooner_than_the_status_said() {
    for release in RELEASES {
        let (expired, too_soon) = replay(release, |retention| retention);
        assert!(expired > 500, "{release}: {expired}");
        assert_eq!(too_soon, [""; 0], "{release}");
    }
}

#[test]
fn a_status_that_promises_a_little_more_is_caught() {
    let distortions: [fn(Retention) -> Retention; 3] = [
        |true_one| Retention {
            min: true_one.min + 1,
            ..true_one
        },
        |true_one| Retention {
            max: true_one.max.map(|max| max + 1),
            ..true_one
        },
        |true_one| Retention {
            time_retained: true_one.time_retained * 2,
            ..true_one
        },
    ];
    for release in RELEASES {
        for (index, distorted) in distortions.into_iter().enumerate() {
            let (_, too_soon) = replay(release, distorted);
            assert!(!too_soon.is_empty(), "{release}, distortion {index}");
        }
    }
}
