//! `refreshd run` from end to end, on the lab's writer and the Doris stand-in.

mod expiry;
mod logs;
mod process;

use refreshd_core::model::{TableStatus, Verdict};
use refreshd_lab::{StandIn, StandInOptions, TableWriter};
use serde_json::Value;

use crate::support::daemon::{BY_TABLE, Daemon, Lake, QUICK_POLICY};
use crate::support::{eventually, passed, refreshd, stdout};

const ALL_FES: [usize; 3] = [0, 1, 2];

#[tokio::test]
async fn no_query_loses_its_snapshot_and_no_refresh_is_forwarded() {
    const COMMITS: usize = 40;
    let lake = Lake::start().await;
    let unprotected = StandIn::start(StandInOptions::new(lake.path())).await;
    let unprotected = unprotected.unwrap();
    let options = [("snapshot.num-retained.max", "25")];
    let mut declared = TableWriter::create(lake.path(), "ods", "declared", &options).unwrap();
    let mut hidden = TableWriter::create(lake.path(), "ods", "hidden", &[]).unwrap();
    hidden.run_with(&options);
    for writer in [&mut declared, &mut hidden] {
        writer.commit_history(30, 200).unwrap();
    }
    let only_a_follower = lake.doris.config_block_for(&[lake.doris.address(2)]);
    let daemon = Daemon::start(&(only_a_follower + &lake.catalogs("never")), &[]).await;
    daemon.refresh_all().await;

    let mut failures_without = 0;
    for _ in 0..COMMITS {
        for (name, writer) in [("ods.declared", &mut declared), ("ods.hidden", &mut hidden)] {
            writer.commit().unwrap();
            for fe in ALL_FES {
                lake.doris.query(fe, name).unwrap();
                failures_without += usize::from(unprotected.query(fe, name).is_err());
            }
        }
        // The writer goes no faster than the checks, so a busy machine slows both alike.
        let is_seen = |table: &TableStatus| table.report.latest_snapshot == hidden.latest();
        daemon
            .until("the commits to be seen", |it| it.tables.iter().all(is_seen))
            .await;
    }

    assert!(failures_without > 0, "the load must be one that fails");
    let records = lake.doris.records();
    assert_eq!(records.forwarded_refreshes(), 0);
    assert_eq!(records.most_refreshes_in_flight, 1);
    let expired = daemon.metric("refreshd_floors_expired_total", &[]).await;
    assert_eq!(expired, Some(0.0));
}

#[tokio::test]
async fn tables_that_come_and_go_are_followed() {
    let lake = Lake::start().await;
    let old = lake.table("ods.old");
    let daemon = Daemon::start(&lake.yaml("1s"), &[]).await;
    daemon.ready().await;

    let mut new = lake.table("dwd.new");
    old.drop_table().unwrap();
    assert_eq!(
        daemon.wait_for_log("table added", 1).await["table"],
        "dwd.new"
    );
    assert_eq!(
        daemon.wait_for_log("table dropped", 1).await["table"],
        "ods.old"
    );
    let latest = lake.commit_unseen("dwd.new", &mut new);
    lake.until_read("dwd.new", latest, &ALL_FES).await;
}

#[tokio::test]
async fn doris_is_not_asked_for_the_tables_of_an_excluded_database() {
    let lake = Lake::start().await;
    lake.table("ods.orders");
    lake.table("tmp.scratch");
    let _daemon = Daemon::start(&(lake.yaml("1s") + "    exclude: [tmp.*]\n"), &[]).await;
    let sent = |prefix: &str| lake.doris.records().starting_with(prefix);
    let has_listed_twice = async || (sent("SHOW DATABASES").len() > 2).then_some(());
    eventually("two listings", has_listed_twice).await;
    let asked = |name: &str| sent("SHOW TABLES").iter().any(|it| it.text.contains(name));
    assert_eq!((asked("`ods`"), asked("`tmp`")), (true, false));
}

#[tokio::test]
async fn a_dry_run_decides_but_sends_nothing_and_refuses_barriers() {
    let lake = Lake::start().await;
    lake.table("ods.orders");
    // Neither Doris's secrets nor a cluster for the Lease need exist.
    let absent = "doris: {frontends: [127.0.0.1:1], user: u, password_file: /absent}
leader_election: {lease: refreshd}\n";
    for doris in ["", absent, &lake.doris.config_block()] {
        let yaml = doris.to_owned() + &lake.catalogs("1s") + BY_TABLE;
        let daemon = Daemon::start(&yaml, &["--dry-run"]).await;
        let decision = daemon.wait_for_log("would refresh", 1).await;
        assert_eq!(decision["table"], "ods.orders");
        assert_eq!(decision["reason"], "start");
        let counted = daemon.metric("refreshd_refreshes_total", &[r#"outcome="dry_run""#]);
        assert!(counted.await >= Some(1.0));
        assert!(daemon.logged("refreshed").is_empty());
        let (code, answer) = daemon.barrier("paimon", "").await;
        assert_eq!(code, 503);
        assert!(answer.to_string().contains("dry run"), "{answer}");
    }
    assert_eq!(lake.doris.records().logins, 0);
}

#[tokio::test]
async fn doris_down_is_said_once_and_the_daemon_catches_up() {
    const DOWN: &str = "Doris is not taking refreshes";
    let lake = Lake::start().await;
    let mut orders = lake.table("ods.orders");
    lake.doris.kill_all();
    let daemon = Daemon::start(&lake.yaml("1s"), &[]).await;
    daemon.ready().await;
    eventually("three failed tries", async || {
        let failed = daemon.metric("refreshd_refreshes_total", &[r#"outcome="error""#]);
        failed.await.filter(|&failed| failed >= 3.0)
    })
    .await;
    assert_eq!(daemon.get("/healthz").await.0, 200);
    assert!(!daemon.status().await.doris.master_up);

    let latest = orders.commit().unwrap();
    lake.doris.revive_all().unwrap();
    daemon
        .wait_for_log("Doris is taking refreshes again", 1)
        .await;
    let caught_up = daemon.until_table("ods.orders", |it| it.floor_snapshot == Some(latest));
    assert_eq!(caught_up.await.lag_snapshots, Some(0));
    assert_eq!(daemon.logged(DOWN).len(), 1);
    assert!(daemon.logged("refresh failed").is_empty());
}

#[tokio::test]
async fn master_up_is_true_to_life_with_nothing_to_refresh() {
    let lake = Lake::start().await;
    let daemon = Daemon::start(&(lake.yaml("1s") + BY_TABLE), &[]).await;
    daemon.until("a Master", |it| it.doris.master_up).await;
    lake.doris.kill_all();
    daemon.until("no Master", |it| !it.doris.master_up).await;
    lake.doris.revive_all().unwrap();
    daemon.until("a Master", |it| it.doris.master_up).await;
    assert!(lake.doris.records().refreshes().is_empty());
}

#[tokio::test]
async fn refreshes_follow_a_new_master() {
    let lake = Lake::start().await;
    let mut orders = lake.table("ods.orders");
    let daemon = Daemon::start(&lake.yaml("1s"), &[]).await;
    daemon
        .until_table("ods.orders", |it| it.floor_snapshot.is_some())
        .await;

    lake.doris.kill(0);
    lake.doris.elect(2);
    let latest = lake.commit_unseen("ods.orders", &mut orders);
    lake.until_read("ods.orders", latest, &[1, 2]).await;
    let records = lake.doris.records();
    assert_eq!(records.refreshes().last().unwrap().fe, 2);
    assert_eq!(records.forwarded_refreshes(), 0);
    let master = daemon.status().await.doris.master.unwrap();
    assert_eq!(*master, lake.doris.address(2).to_string());
}

#[tokio::test]
async fn a_catalog_with_no_warehouse_is_refreshed_blind() {
    let lake = Lake::start().await;
    let mut orders = lake.table("ods.orders");
    let catalog = format!("{{name: paimon, policy: {{max_staleness: 1s, {QUICK_POLICY}}}}}");
    let yaml = format!("{}catalogs: [{catalog}]", lake.doris.config_block());
    let daemon = Daemon::start(&yaml, &[]).await;
    daemon.ready().await;

    let later = daemon.wait_for_log("refreshed", 2).await;
    assert_eq!(later["reason"], "blind");
    let latest = lake.commit_unseen("ods.orders", &mut orders);
    lake.until_read("ods.orders", latest, &ALL_FES).await;
    for statement in lake.doris.records().refreshes() {
        assert_eq!(statement.text, "REFRESH CATALOG `paimon`");
    }
}

#[tokio::test]
async fn with_no_warehouse_an_unrelated_override_does_not_hide_the_shortest_retention() {
    let yaml = r#"catalogs:
  - name: paimon
    policy: {retention: {snapshot.time-retained: 1h}}
    overrides:
      - {match: "ods.*", retention: {snapshot.time-retained: 5m}}
"#;
    for unrelated in ["60s", "10s"] {
        let entry = format!("      - {{match: 'ads.*', max_staleness: {unrelated}}}\n");
        let daemon = Daemon::start(&(yaml.to_owned() + &entry), &["--dry-run"]).await;
        daemon.ready().await;
        let catalog = &daemon.status().await.catalogs[0];
        assert_eq!(catalog.assumed_verdict, Some(Verdict::Unsafe));

        let mut plan = refreshd();
        let plan = plan.args(["plan", "--config"]).arg(daemon.config_path());
        let plan = stdout(&passed(plan.output()));
        assert!(
            plan.contains("unsafe") && plan.contains("longest safe query is 4m51s"),
            "{plan}"
        );
    }
}

#[tokio::test]
async fn a_dags_changed_tables_are_refreshed_for_each_firing() {
    let lake = Lake::start().await;
    // With so long a history nothing else makes a refresh due.
    let [mut read, mut unread] = [("ods", "read"), ("tmp", "unread")].map(|(database, table)| {
        let options = [("snapshot.time-retained", "7 d")];
        let mut writer = TableWriter::create(lake.path(), database, table, &options).unwrap();
        writer.commit_history(200, 600_000).unwrap();
        writer
    });
    let dags = "    dags:
      - {name: often, cron: '0/2 * * * * ? *', timezone: Asia/Shanghai, tables: ['ods.*']}";
    let daemon = Daemon::start(&(lake.yaml("1h") + BY_TABLE + dags), &[]).await;
    daemon.refresh_all().await;
    let unread_latest = lake.commit_unseen("tmp.unread", &mut unread);
    for _ in 0..2 {
        let latest = lake.commit_unseen("ods.read", &mut read);
        lake.until_read("ods.read", latest, &ALL_FES).await;
        let is_for_it = |line: &Value| line["floor"] == latest;
        let line = daemon.until_logged("refreshed", is_for_it).await;
        assert_eq!(line["table"], "ods.read");
        assert_eq!(line["reason"], "dag");
    }
    let cached = lake.doris.query(0, "tmp.unread");
    assert_eq!(cached, Ok(Some(unread_latest - 1)));
    let next_firing = daemon.until("the next firing", |status| {
        status.catalogs[0].dags[0].next_firing.is_some()
    });
    next_firing.await;
}

#[tokio::test]
async fn a_table_that_only_doris_lists_is_unwatched_and_refreshed_blind() {
    let (seen_by_doris, watched) = (Lake::start().await, Lake::start().await);
    seen_by_doris.table("ods.orders");
    watched.table("ods.orders");
    let mut elsewhere = seen_by_doris.table("ods.elsewhere");
    let yaml = seen_by_doris.doris.config_block() + &watched.catalogs("1s");
    let daemon = Daemon::start(&yaml, &[]).await;

    daemon
        .until_table("ods.elsewhere", |it| {
            it.report.verdict == Verdict::Unwatched
        })
        .await;
    for _ in 0..2 {
        let latest = seen_by_doris.commit_unseen("ods.elsewhere", &mut elsewhere);
        seen_by_doris
            .until_read("ods.elsewhere", latest, &ALL_FES)
            .await;
    }
    let warnings = daemon.logged("table at risk");
    assert!(warnings.iter().any(|line| line["table"] == "ods.elsewhere"));
}
