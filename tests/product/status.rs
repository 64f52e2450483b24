//! `refreshd status` and `refreshd refresh`, calling the real server with a scripted backend.

use std::process::{Command, Output};

use itertools::Itertools;
use refreshd_core::model::*;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use crate::http::assert_contains;
use crate::http::fake::{self, Fake};
use crate::support::{refreshd, stderr, stdout};

fn command(url: &str, words: &str) -> Command {
    let mut command = refreshd();
    command.args(words.split(' ')).args(["--url", url]);
    command
}

async fn run(command: Command, code: i32) -> Output {
    let output = tokio::process::Command::from(command)
        .output()
        .await
        .unwrap();
    assert_eq!(output.status.code(), Some(code), "{}", stderr(&output));
    output
}

/// Standard output, with each run of spaces made one.
async fn printed(fake: &Fake, words: &str) -> String {
    let text = stdout(&run(command(&fake.url(), words), 0).await);
    let words: Vec<_> = text.split(' ').filter(|word| !word.is_empty()).collect();
    words.join(" ")
}

async fn complaint(url: &str, words: &str, code: i32) -> String {
    stderr(&run(command(url, words), code).await)
}

#[tokio::test]
async fn the_overview_shows_doris_and_the_riskiest_tables() {
    let fake = Fake::start([fake::many_tables(30), fake::troubled_tables()].concat());
    let text = printed(&fake, "status").await;
    assert_contains(
        &text,
        &[
            "Doris at fe-0:9030: paimon\nQueries can fail. Doris may have a deleted snapshot of 1 table",
            "Watching since 2026-03-01 01:00:00 +08:00.\n",
            "Tables: 1 expired, 1 expiring, 1 stale, 1 failing, 1 unsafe, 1 tight, 31 ok\n",
            "fe-0:9030 (3.0.6) Master alive 250ms\n",
            "refresh\npaimon.ods.expired expired 709 669 813 55s deleted (last seen 55s ago) 13m43s in 2m48s\n",
            "and 17 more",
            "02:59:00 +08:00 paimon.ods.orders Refreshed before its cached snapshot could expire.",
        ],
    );
    assert!(!text.contains("t00029"));
    assert_contains(&printed(&fake, "status --all").await, &["t00029"]);
    let json: serde_json::Value = printed(&fake, "status --json").await.parse().unwrap();
    assert_eq!(json["tables"].as_array().unwrap().len(), 37);

    fake.lose_doris();
    let text = printed(&fake, "status").await;
    let down = [
        "Doris is not taking refreshes",
        "Doris: fe-1:9030 did not answer",
        "fe-0:9030 (3.0.6) unknown not answering",
    ];
    assert_contains(&text, &down);
    assert!(
        !text.contains("alive") && !text.contains("follower"),
        "{text}"
    );
}

#[tokio::test]
async fn an_fes_error_that_the_clusters_error_quotes_is_given_once() {
    let fake = Fake::start(vec![]);
    fake.edit_status(|status| {
        status.doris.error = Some("no FE answers: fe-0:9030: no login".into());
        status.doris.frontends[0].error = Some("fe-0:9030: no login".into());
        status.doris.frontends[1].error = Some("fe-1:9030: refused".into());
    });
    let text = printed(&fake, "status").await;
    assert_eq!(text.matches("no login").count(), 1, "{text}");
    assert_contains(&text, &["Doris: fe-1:9030: refused"]);
}

#[tokio::test]
async fn an_expiry_is_still_told_after_the_table_has_recovered() {
    let fake = Fake::start(vec![fake::table("fine"), fake::recovered_table("a")]);
    fake.edit_status(|status| {
        let failed = |times| RecentEntry {
            happening: Happening {
                at: fake::time("01:10:30"),
                since: Some(fake::time("01:09:00")),
                times,
                what: Happened::Refresh(Refreshed {
                    scope: Scope::Table,
                    reason: Reason::Expiry,
                    outcome: Outcome::Error,
                    error: Some("no route to host".into()),
                }),
            },
            ..status.recent[0].clone()
        };
        status.incidents = vec![failed(13), failed(1)];
    });
    let text = printed(&fake, "status").await;
    let incident = "A refresh failed: no route to host (13 times since 2026-03-01 01:09:00 +08:00)";
    assert_contains(&text, &["has expired: 1, which --expired lists", incident]);
    assert_eq!(text.matches("no route").count(), 1, "{text}");
    let range = "Rerun the jobs that read it between 2026-03-01 01:10:00 +08:00 and 2026-03-01 01:10:40 +08:00.";
    for words in ["status --expired", "status paimon.ods.a"] {
        let text = printed(&fake, words).await;
        assert_contains(&text, &["paimon.ods.a: ", range]);
        assert!(!text.contains("fine"), "{text}");
    }
}

#[tokio::test]
async fn a_table_is_expiring_only_once_it_has_missed_a_refresh() {
    let fake = Fake::start(vec![fake::table_with("a", |it| {
        it.report.interval_seconds = Some(54.0);
        it.expiry_headroom_seconds = Some(597.0);
    })]);
    assert_contains(&printed(&fake, "status").await, &["No query is at risk"]);
    fake.edit_status(|status| {
        status.tables.push(fake::unsafe_table("b"));
        for table in &mut status.tables {
            table.report.interval_seconds = Some(54.0);
            table.lag_seconds = Some(109.0);
        }
    });
    let late = "Long queries can fail. Refreshes of 2 tables are late";
    assert_contains(&printed(&fake, "status").await, &[late]);
}

#[tokio::test]
async fn the_range_to_rerun_does_not_hide_earlier_expiries() {
    let mut table = fake::recovered_table("a");
    table.recent.push(Happening {
        at: fake::time("01:10:30"),
        since: Some(fake::time("01:02:00")),
        times: 3,
        what: Happened::Miss {
            floor_snapshot: 669,
            earliest_snapshot: 709,
        },
    });
    let text = printed(&Fake::start(vec![table]), "status --expired").await;
    assert_contains(&text, &["expired 3 times since 2026-03-01 01:02:00 +08:00"]);
}

#[tokio::test]
async fn a_table_that_was_refreshed_through_a_storage_outage_is_not_said_to_fail_queries() {
    let fake = Fake::start(vec![fake::table_with("a", |it| {
        it.floor_snapshot = Some(600);
        it.expiry_headroom_seconds = Some(-400.0);
    })]);
    assert_contains(&printed(&fake, "status").await, &["No query is at risk"]);
    fake.edit_status(|status| {
        status.tables = fake::many_tables(30);
        for table in &mut status.tables {
            table.report.verdict = Verdict::Unreadable;
            table.expiry_headroom_seconds = Some(1.0);
            table.error = Some(format!("cannot read {}: timed out", table.report.table).into());
        }
    });
    let text = printed(&fake, "status").await;
    let shared = "paimon.ods.t00000 and 29 more: cannot read t00000: timed out";
    assert_contains(
        &text,
        &[
            "cannot read 30 tables, which it refreshes on a timer",
            shared,
        ],
    );
    assert_eq!(text.matches("timed out").count(), 1, "{text}");
}

#[tokio::test]
async fn one_table_says_when_and_why_it_was_refreshed_and_whether_it_expired() {
    let fake = Fake::start(fake::troubled_tables());
    assert_contains(
        &printed(&fake, "status paimon.ods.expired").await,
        &[
            "paimon.ods.expired: expired\n",
            "Refreshed 1m ago (2026-03-01 02:59:00 +08:00), before its cached snapshot could expire.\n",
            "has expired, so queries can fail. It was last seen 55s ago",
            "Snapshots kept 709 to 813\n",
            "Cached snapshot 669 or newer\n",
            "Time between refreshes about 3m48s while the table changes\n",
            "deadline 2026-03-01 03:03:00 +08:00\n",
            "Snapshot 669 was deleted while cached, between 2026-03-01 02:59:05 +08:00 and 2026-03-01 02:59:30 +08:00.\n",
        ],
    );
    assert_contains(
        &printed(&fake, "status paimon.ods.unsafe").await,
        &[fake::FIX],
    );
    let unknown = complaint(&fake.url(), "status ods.stale --json", 1).await;
    assert_contains(&unknown, &["did you mean paimon.ods.stale?"]);
}

#[tokio::test]
async fn unsafe_is_explained_by_the_longest_safe_query_and_one_fix_is_given_once() {
    let fake = Fake::start(["a", "b", "c", "d", "e"].map(fake::unsafe_table).into());
    let text = printed(&fake, "status").await;
    assert_contains(
        &text,
        &[
            "Long queries are at risk. Snapshots are deleted too soon in 5 tables.",
            "On paimon.ods.a the longest safe query is 1m35s; max_query_duration is 10m, which is only the default.\n",
            "To fix 5 tables, such as paimon.ods.a, paimon.ods.b, paimon.ods.c: Keep 200 snapshots.",
        ],
    );
    fake.edit_status(|status| status.tables[0].max_query_duration_seconds = 120.0);
    let facts = ["Longest safe query 1m35s\n", "max_query_duration 2m\n"];
    assert_contains(&printed(&fake, "status paimon.ods.a").await, &facts);
}

#[tokio::test]
async fn nothing_is_said_to_be_safe_that_was_not_seen() {
    let fake = Fake::start(fake::many_tables(1));
    assert_contains(&printed(&fake, "status").await, &["No query is at risk"]);
    fake.edit_status(|status| {
        (
            status.tables[0].floor_snapshot,
            status.tables[0].lag_snapshots,
        ) = (None, None);
    });
    assert_contains(
        &printed(&fake, "status").await,
        &["first refresh of 1 table"],
    );
    fake.edit_status(|status| status.tables = fake::many_tables(1));
    fake.edit_status(|status| status.tables[0].report.verdict = Verdict::Unwatched);
    let limited = "No risk is seen. But refreshd cannot see 1 table";
    assert_contains(&printed(&fake, "status").await, &[limited]);
    fake.add_blind_catalog();
    let warned = ["Long queries are at risk", "warning: blind: unsafe"];
    assert_contains(&printed(&fake, "status").await, &warned);
}

#[tokio::test]
async fn an_outage_is_named_once_and_no_retention_is_offered_for_it() {
    let damaged = fake::table_with("damaged", |it| {
        it.error = Some("schema-0 is not JSON".into());
        it.report.advice = Some("schema-0 is not JSON".into());
    });
    let fake = Fake::start(vec![fake::unsafe_table("a"), damaged]);
    fake.refuse_login();
    for words in ["status", "status paimon.ods.a"] {
        let text = printed(&fake, words).await;
        assert_eq!(text.matches("refused the login").count(), 1, "{text}");
        assert!(!text.contains("Keep "), "{text}");
    }
    let text = printed(&fake, "status paimon.ods.damaged").await;
    assert_eq!(text.matches("is not JSON").count(), 1, "{text}");
}

#[tokio::test]
async fn a_name_cannot_drive_the_terminal() {
    let name = "a\u{1b}[2J\nb";
    let fake = Fake::start(vec![fake::table(name)]);
    for words in ["status", &format!("status paimon.ods.{name}")] {
        let text = printed(&fake, words).await;
        assert_contains(&text, &[r"a\u{1b}[2J\nb"]);
        assert!(!text.contains('\u{1b}'));
    }
}

#[tokio::test]
async fn refresh_passes_its_arguments_and_reports_what_was_done() {
    let fake = Fake::start(vec![]);
    let words = "refresh paimon a.x,a.y b.* --timeout 2m --job-duration 40m --on-short-life warn";
    let output = run(command(&fake.url(), words), 0).await;
    assert_eq!(
        stdout(&output),
        "paimon: checked 3 tables and refreshed 1; confirmed on 2 FEs\n  paimon.ods.orders\n"
    );
    assert_contains(&stderr(&output), &["warning: FE fe-2:9030 is down"]);
    let (call, _) = fake.script().calls.pop().unwrap();
    assert_eq!((call.tables.len(), call.timeout.as_secs()), (3, 120));
    assert_eq!(call.job_duration.unwrap().as_secs(), 2400);
    assert_eq!(call.on_short_life, OnShortLife::Warn);
}

#[tokio::test]
async fn refresh_takes_full_names_too() {
    let fake = Fake::start(vec![]);
    for (names, expected) in [
        ("paimon", "paimon:"),
        ("paimon.ods.orders", "paimon:ods.orders"),
        ("`paimon`.`ods`.`orders`", "paimon:ods.orders"),
        ("paimon paimon.ods.orders", "paimon:ods.orders"),
        ("paimon paimon.orders", "paimon:paimon.orders"),
        ("paimon.*", "paimon:*"),
        ("paimon.a.x,lake.b.* paimon.a.y", "lake:b.* paimon:a.x,a.y"),
    ] {
        printed(&fake, &format!("refresh {names}")).await;
        let calls = std::mem::take(&mut fake.script().calls);
        let calls = calls.iter().map(|(call, _)| {
            let tables = call.tables.iter().map(|it| it.as_str()).join(",");
            format!("{}:{tables}", call.catalog)
        });
        assert_eq!(calls.sorted().join(" "), expected, "{names}");
    }
}

#[tokio::test]
async fn refresh_retries_what_passes_and_not_what_lasts() {
    let fake = Fake::start(vec![]);
    let stopping = BarrierError::Unavailable("refreshd is stopping".into());
    fake.script().errors = [stopping.clone(), BarrierError::TooManyWaiting].into();
    let notes = complaint(&fake.url(), "refresh paimon", 0).await;
    assert_contains(&notes, &["refreshd is stopping (HTTP 503); retrying"]);
    let calls = std::mem::take(&mut fake.script().calls);
    assert_eq!(calls.len(), 3);
    assert!(calls[2].0.timeout < calls[0].0.timeout);

    fake.script().errors = [fake::short_lived()].into();
    let error = complaint(&fake.url(), "refresh paimon", 1).await;
    assert_contains(&error, &["will not last", "ods.orders: ", fake::FIX]);
    assert_eq!(fake.script().calls.len(), 1);

    fake.script().errors = vec![stopping; 100].into();
    complaint(&fake.url(), "refresh paimon --timeout 1s", 1).await;
    assert!(!fake.script().errors.is_empty(), "it outlived its timeout");
}

#[tokio::test]
async fn refresh_rides_out_a_lost_connection_and_a_proxy_with_no_daemon_behind_it() {
    let fake = Fake::start(vec![]);
    let front = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = front.local_addr().unwrap().to_string();
    let daemon = fake.address;
    tokio::spawn(async move {
        drop(front.accept().await?);
        let (mut second, _) = front.accept().await?;
        second.read_u8().await?;
        let reply = b"HTTP/1.1 502 Bad Gateway\r\nconnection: close\r\ncontent-length: 0\r\n\r\n";
        second.write_all(reply).await?;
        let (mut third, _) = front.accept().await?;
        let mut daemon = tokio::net::TcpStream::connect(daemon).await?;
        tokio::io::copy_bidirectional(&mut third, &mut daemon).await
    });
    let notes = complaint(&url, "refresh paimon", 0).await;
    assert_contains(&notes, &["no answer from refreshd", "HTTP 502"]);
}

#[tokio::test]
async fn the_token_comes_from_a_file_or_the_environment_and_is_never_printed() {
    let fake = Fake::start(vec![]);
    fake.set_token("right-secret");
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "right-secret\r\n").unwrap();
    let with_token = |token, words: &str| {
        let mut command = command(&fake.url(), words);
        command.env("REFRESHD_TOKEN", token);
        command
    };
    for words in ["refresh paimon", "status"] {
        run(with_token("right-secret", words), 0).await;
        let from_file = format!("{words} --token-file {}", file.path().display());
        run(with_token("wrong-secret", &from_file), 0).await;
    }

    let refused = stderr(&run(with_token("wrong-secret", "status"), 1).await);
    assert_contains(&refused, &["401", "--token-file"]);
    let help = stdout(&run(with_token("wrong-secret", "refresh --help"), 0).await);
    assert!(!(refused + &help).contains("-secret"));
}

#[tokio::test]
async fn the_address_and_token_can_come_from_the_configuration_and_skip_any_proxy() {
    let (fake, proxy) = (Fake::start(vec![]), Fake::start(vec![]));
    fake.set_token("the-configured-token");
    let config = tempfile::NamedTempFile::new().unwrap();
    let yaml = format!(
        "listen: {}\ntoken: the-configured-token\ncatalogs: [{{name: paimon, warehouse: /data}}]",
        fake.address
    );
    std::fs::write(&config, yaml).unwrap();
    for words in [&["refresh", "paimon"][..], &["status"]] {
        let mut command = refreshd();
        command.args(words).arg("--config").arg(config.path());
        command.env("http_proxy", proxy.url());
        command.env_remove("no_proxy").env_remove("NO_PROXY");
        run(command, 0).await;
    }
    assert_eq!(fake.script().calls.len(), 1);
    assert!(proxy.script().calls.is_empty());
}

#[tokio::test]
async fn bad_usage_exits_2_before_any_call() {
    let fake = Fake::start(vec![]);
    for words in [
        "refresh paimon orders",
        "refresh ods.orders",
        "refresh paimon.ods.orders dim.users",
        "refresh paimon --timeout 30",
        "refresh paimon --timeout 2h",
        "refresh paimon --on-short-life ignore",
        "refresh paimon --token-file /no/such/file",
    ] {
        complaint(&fake.url(), words, 2).await;
    }
    let with_password = format!("http://me:hunter2@{}", fake.address);
    assert!(
        !complaint(&with_password, "refresh paimon", 2)
            .await
            .contains("hunter2")
    );
    assert!(fake.script().calls.is_empty());
}
