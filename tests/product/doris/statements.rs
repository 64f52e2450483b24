//! What is sent, and what a failure is taken for.

use refreshd_core::model::DorisErrorKind as Kind;
use refreshd_lab::{Fault, Release, StandInCatalog, TableWriter};

use super::*;
use crate::support::eventually;

#[tokio::test]
async fn every_release_is_refreshed_on_its_master_and_confirmed() {
    for release in Release::ALL {
        for (deprecate_eof, admin) in [(false, true), (true, true), (false, false)] {
            let cluster = stand_in(|it| {
                (it.release, it.deprecate_eof, it.admin) = (release, deprecate_eof, admin);
            })
            .await;
            let doris = client(&cluster, &[2]);
            doris.refresh(&orders()).await.unwrap();
            let report = doris.sync().await.unwrap();
            let case = format!("{release:?}, admin {admin}: {report:?}");
            assert_eq!(replays(&cluster, &report), "CCC", "{case}");
            assert_eq!((report.master_changed, report.caveat), (false, None));
            assert_eq!(receivers(&cluster, "REFRESH"), [0], "{case}");
            let status = doris.status();
            assert_eq!(status.master, Some(cluster.address(0).to_string().into()));
            assert_eq!((status.master_up, status.forwarding_through), (true, None));
            let versions: Vec<_> = status
                .frontends
                .iter()
                .map(|fe| fe.version.as_deref())
                .collect();
            assert_eq!(versions, [Some(release.version()); 3]);
        }
    }
}

#[tokio::test]
async fn ipv6_works_throughout() {
    if std::net::TcpListener::bind("[::1]:0").is_err() {
        // Unlike `eprintln!`, this gets past the harness's capture.
        let notice = b"SKIPPED ipv6_works_throughout: this host has no IPv6 loopback\n";
        return std::io::Write::write_all(&mut std::io::stderr(), notice).unwrap();
    }
    let cluster = stand_in(|it| it.hosts = |_| std::net::Ipv6Addr::LOCALHOST.into()).await;
    let doris = client(&cluster, &[1]);
    doris.refresh(&orders()).await.unwrap();
    assert_eq!(replays(&cluster, &doris.sync().await.unwrap()), "CCC");
    assert_eq!(receivers(&cluster, "REFRESH"), [0]);
}

#[tokio::test]
async fn any_name_stays_a_name() {
    let cluster = stand_in(|_| {}).await;
    let doris = client(&cluster, &[0]);
    for name in [
        "order",
        "a-b",
        "a.b",
        "x`; DROP TABLE `y",
        "it's \"q\"",
        "订单\n\u{1b}[0m",
        "?:p\\",
    ] {
        let table = Some(TableName::new(name, name));
        doris
            .refresh(&RefreshTarget { table, ..orders() })
            .await
            .unwrap();
        assert_eq!(cluster.records().refreshes_of((name, name)), 1, "{name}");
    }
    doris
        .refresh(&RefreshTarget {
            table: None,
            ..orders()
        })
        .await
        .unwrap();
    let last = cluster.records().refreshes().pop().unwrap();
    assert_eq!(last.text, "REFRESH CATALOG `paimon`");
}

#[tokio::test]
async fn refusals_are_told_apart_on_every_release_and_leave_the_master_up() {
    let warehouse = tempfile::tempdir().unwrap();
    TableWriter::create(&warehouse, "ods", "orders", &[]).unwrap();
    for release in Release::ALL {
        let cluster = stand_in(|it| {
            (it.release, it.admin) = (release, false);
            it.catalogs = vec![StandInCatalog::local("paimon", warehouse.path())];
            it.grants = ["paimon.ods.*", "paimon.gone.*", "nope.*.*"]
                .map(Into::into)
                .into();
        })
        .await;
        let doris = client(&cluster, &[0]);
        for (catalog, table, kind) in [
            ("paimon", Some(("ods", "gone")), Kind::NotFound),
            ("paimon", Some(("gone", "orders")), Kind::NotFound),
            ("paimon", Some(("secret", "orders")), Kind::Refused),
            ("lake", None, Kind::Catalog),
            ("nope", None, Kind::Catalog),
            ("nope", Some(("ods", "orders")), Kind::Catalog),
        ] {
            let target = RefreshTarget {
                catalog: catalog.into(),
                table: table.map(|(database, table)| TableName::new(database, table)),
            };
            let error = doris.refresh(&target).await.unwrap_err();
            assert_eq!(error.kind, kind, "{release:?}: {error}");
            assert!(doris.status().master_up);
        }
    }
}

#[tokio::test]
async fn a_refresh_whose_answer_is_lost_is_not_sent_again() {
    let cluster = stand_in(|_| {}).await;
    let doris = client(&cluster, &[0]);
    cluster.inject(
        Fault::drop_link_after_applying()
            .matching("REFRESH")
            .times(1),
    );
    assert_eq!(
        doris.refresh(&orders()).await.unwrap_err().kind,
        Kind::Unavailable
    );
    assert!(!doris.status().master_up);
    assert_eq!(receivers(&cluster, "REFRESH"), [0]);
    doris.refresh(&orders()).await.unwrap();
    assert!(doris.status().master_up);
}

#[tokio::test]
async fn a_hung_refresh_times_out_and_its_connection_is_dropped() {
    let cluster = stand_in(|_| {}).await;
    let doris = impatient(&cluster, &cluster.addresses());
    cluster.inject(Fault::hang().matching("REFRESH"));
    let error = eventually("a refresh to be sent", async || {
        let error = doris.refresh(&orders()).await.unwrap_err();
        (!cluster.records().refreshes().is_empty()).then_some(error)
    })
    .await;
    assert_eq!(error.kind, Kind::TimedOut, "{error}");
    eventually("the client to leave", async || {
        (cluster.refreshes_in_flight() == 0).then_some(())
    })
    .await;
    cluster.heal();
    eventually("a refresh", async || doris.refresh(&orders()).await.ok()).await;
}

#[tokio::test]
async fn the_sessions_timeout_is_lowered_if_doris_allows() {
    let cluster = stand_in(|it| it.frontends = 1).await;
    cluster.inject(Fault::fail("Unknown system variable").matching("SET "));
    client(&cluster, &[0]).refresh(&orders()).await.unwrap();
    assert_eq!(receivers(&cluster, "SET query_timeout = 60"), [0]);
}

#[tokio::test]
async fn a_listing_has_no_system_tables_and_carries_the_catalogs_filters() {
    let warehouse = tempfile::tempdir().unwrap();
    for (database, table) in [("ods", "Orders"), ("a`b", "t"), ("tmp", "t")] {
        TableWriter::create(&warehouse, database, table, &[]).unwrap();
    }
    let catalog = StandInCatalog::local("paimon", warehouse.path())
        .with_property("exclude_database_list", "tmp, other")
        .with_property("include_table_list", "ods.Orders");
    for release in Release::ALL {
        let cluster = stand_in(|it| {
            (it.release, it.lower_case_table_names) = (release, true);
            it.catalogs = vec![catalog.clone()];
        })
        .await;
        let doris = client(&cluster, &[1]);
        let listing = doris
            .list("paimon", [].into(), &Default::default())
            .await
            .unwrap();
        assert_eq!(
            listing.tables,
            [TableName::new("a`b", "t"), TableName::new("ods", "orders")]
        );
        assert_eq!(listing.visibility.exclude_databases, ["tmp", "other"]);
        assert_eq!(
            listing.visibility.include_tables,
            [TableName::new("ods", "Orders")]
        );
        assert_eq!(
            doris
                .list("nope", [].into(), &Default::default())
                .await
                .unwrap_err()
                .kind,
            Kind::Catalog
        );
    }
}

#[tokio::test]
async fn a_slow_listing_holds_up_no_refresh() {
    let cluster = stand_in(|_| {}).await;
    let doris = client(&cluster, &[0]);
    cluster.inject(Fault::hang().matching("SHOW DATABASES"));
    let all = Default::default();
    let (listing, ()) = tokio::join!(doris.list("paimon", [].into(), &all), async {
        eventually("the listing", async || {
            cluster.records().starting_with("SHOW DATABASES").pop()
        })
        .await;
        doris.refresh(&orders()).await.unwrap();
        doris.sync().await.unwrap();
        cluster.heal();
    });
    assert_eq!(listing.unwrap().tables, []);
}

#[tokio::test]
async fn a_listing_outlasts_a_database_that_fails_or_hangs() {
    let tables = ["a", "b", "c", "d"].map(|database| TableName::new(database, "t"));
    let cluster = stand_in(|it| {
        let catalog = StandInCatalog::any_table("paimon").with_property("a.secret", "hunter2");
        let with = |it: StandInCatalog, name: &TableName| it.with_table(&name.database, "t", "");
        it.catalogs = vec![tables.iter().fold(catalog, with)];
    })
    .await;
    cluster.inject(Fault::fail("bad key hunter2").matching(".`a`"));
    cluster.inject(Fault::hang().matching(".`c`"));
    let doris = Doris::new(DorisSettings {
        statement_timeout: Duration::from_millis(200),
        ..settings(&cluster, &cluster.addresses())
    });
    let listing = eventually("a listing", async || {
        doris
            .list("paimon", [].into(), &Default::default())
            .await
            .ok()
    })
    .await;
    assert_eq!(listing.tables, [tables[1].clone(), tables[3].clone()]);
    let unreadable = listing.unreadable.iter();
    let causes: Vec<_> = unreadable
        .map(|(name, error)| (&**name, error.kind))
        .collect();
    assert_eq!(causes, [("a", Kind::Refused), ("c", Kind::TimedOut)]);
    assert!(listing.unreadable[0].1.message.ends_with("bad key ***"));
}
