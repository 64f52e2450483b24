//! Opening a table before its refresh, and loading it to fence or to warm.

use futures_util::future::join_all;
use refreshd_core::model::LoadReport;
use refreshd_lab::{Fault, Release, StandInCatalog, TableWriter};
use tempfile::TempDir;

use super::*;
use crate::support::eventually;
use crate::support::proxy::{Mode, Proxy};

const LATEST: i64 = 9;

/// Catalogs `paimon` and `lake`, in which every table holds snapshots 1 to `LATEST`.
async fn two_catalogs(edit: impl FnOnce(&mut StandInOptions)) -> (TempDir, StandIn) {
    let warehouse = TempDir::new().unwrap();
    for table in ["orders", "slow"] {
        let mut writer = TableWriter::create(&warehouse, "ods", table, &[]).unwrap();
        writer.commit_history(LATEST as _, 1).unwrap();
    }
    let catalog = |name| StandInCatalog::local(name, warehouse.path());
    let cluster = stand_in(|it| {
        it.catalogs = ["paimon", "lake"].map(catalog).into();
        edit(it);
    })
    .await;
    (warehouse, cluster)
}

fn pins(cluster: &StandIn) -> [Option<i64>; 3] {
    [0, 1, 2].map(|fe| cluster.cached_snapshot(fe, "ods.orders"))
}

/// On a slow machine an open may be late, as the report then says.
async fn refresh_everywhere(doris: &Doris, target: &RefreshTarget) {
    eventually("a refresh that every FE opened", async || {
        let report = doris.refresh(target).await.unwrap();
        report.unopened.is_empty().then_some(())
    })
    .await;
}

async fn until_received(cluster: &StandIn, beginning: &str, count: usize) {
    let received =
        async || (cluster.records().starting_with(beginning).len() >= count).then_some(());
    eventually(beginning, received).await;
}

#[tokio::test]
async fn a_refresh_holds_on_fes_that_lost_the_tables_object() {
    for release in Release::ALL {
        let (_warehouse, cluster) =
            two_catalogs(|it| (it.release, it.admin) = (release, false)).await;
        (0..3).for_each(|fe| cluster.set_cached_snapshot(fe, "ods.orders", 1));
        cluster.alter_catalog("paimon");
        let doris = client(&cluster, &[1]);
        refresh_everywhere(&doris, &orders()).await;
        assert!(!doris.sync().await.unwrap().has_unreachable_frontends);
        assert_eq!(pins(&cluster), [None; 3], "{release:?}");
        assert!(!receivers(&cluster, "SHOW CONSTRAINTS").contains(&0));
    }
}

#[tokio::test]
async fn an_fe_that_is_slow_to_open_is_named_and_holds_up_no_refresh() {
    let (_warehouse, cluster) = two_catalogs(|_| {}).await;
    let doris = client(&cluster, &[0]);
    cluster.set_cached_snapshot(2, "ods.orders", 1);
    cluster.alter_catalog("paimon");
    cluster.inject(Fault::hang().matching("CONSTRAINTS FROM `paimon`").on(2));
    for _ in 0..10 {
        let unopened = doris.refresh(&orders()).await.unwrap().unopened;
        assert!(unopened.contains(&cluster.address(2).to_string().into()));
    }
    assert_eq!(
        cluster.cached_snapshot(2, "ods.orders"),
        Some(1),
        "it skipped them all"
    );
    let mut opens = receivers(&cluster, "SHOW CONSTRAINTS");
    opens.retain(|&fe| fe == 2);
    assert!(opens.len() <= 1, "{} opens piled up", opens.len());

    let elsewhere = RefreshTarget {
        catalog: "lake".into(),
        ..orders()
    };
    refresh_everywhere(&doris, &elsewhere).await;
    cluster.heal();
    refresh_everywhere(&doris, &orders()).await;
    assert_eq!(pins(&cluster), [None; 3]);
}

#[tokio::test]
async fn an_open_that_fails_is_reported_and_a_dead_fe_is_not() {
    let (_warehouse, cluster) = two_catalogs(|_| {}).await;
    cluster.kill(1);
    cluster.inject(Fault::fail("Failed to init catalog").matching("CONSTRAINTS"));
    let doris = client(&cluster, &[0]);
    let unopened = doris.refresh(&orders()).await.unwrap().unopened;
    assert_eq!(unopened, [cluster.address(2).to_string().into()]);
    let whole = RefreshTarget {
        table: None,
        ..orders()
    };
    assert_eq!(doris.refresh(&whole).await, Ok(Default::default()));
}

#[tokio::test]
async fn a_distant_fe_is_told_of_even_if_it_is_back_in_reach_by_the_round() {
    let (_warehouse, cluster) = two_catalogs(|_| {}).await;
    let proxy = Proxy::start(cluster.address(2));
    proxy.set(Mode::Reset);
    cluster.advertise(2, proxy.address());
    let doris = client(&cluster, &[0]);
    assert!(doris.sync().await.unwrap().has_unreachable_frontends);
    let loaded = doris.load("paimon", &orders().table.unwrap()).await;
    assert_eq!(*loaded.unwrap().unloaded[0].0, proxy.address().to_string());
    refresh_everywhere(&doris, &orders()).await;

    proxy.set(Mode::Pass);
    doris.check_in().await;
    assert!(doris.sync().await.unwrap().has_unreachable_frontends);
    assert!(!doris.sync().await.unwrap().has_unreachable_frontends);
}

#[tokio::test]
async fn a_catalog_whose_refresh_hangs_holds_up_no_other() {
    let (_warehouse, cluster) = two_catalogs(|_| {}).await;
    let doris = client(&cluster, &[0]);
    cluster.inject(Fault::hang().matching("`lake`"));
    let hung = RefreshTarget {
        catalog: "lake".into(),
        ..orders()
    };
    let (released, ()) = tokio::join!(doris.refresh(&hung), async {
        until_received(&cluster, "REFRESH", 1).await;
        refresh_everywhere(&doris, &orders()).await;
        assert_eq!(replays(&cluster, &doris.sync().await.unwrap()), "CCC");
        cluster.heal();
    });
    released.unwrap();
}

#[tokio::test]
async fn a_load_reaches_every_live_fe_and_names_those_on_which_it_failed() {
    let load_time = Duration::from_millis(50);
    let (_warehouse, cluster) =
        two_catalogs(|it| (it.frontends, it.load_time) = (4, load_time)).await;
    cluster.kill(3);
    cluster.inject(Fault::fail("out of memory").matching(LOAD).on(1));
    let (doris, table) = (client(&cluster, &[2]), orders().table.unwrap());
    let began = std::time::Instant::now();
    let LoadReport { unloaded } = doris.load("paimon", &table).await.unwrap();
    assert!(began.elapsed() >= load_time, "it did not wait for the load");
    let failed = cluster.address(1);
    let why = format!("{failed}: out of memory");
    assert_eq!(unloaded, [(failed.to_string().into(), why.into())]);
    assert_eq!(pins(&cluster), [Some(LATEST), None, Some(LATEST)]);
}

#[tokio::test]
async fn loads_that_hang_hold_up_no_refresh_round_or_other_load() {
    let (_warehouse, cluster) = two_catalogs(|_| {}).await;
    let (doris, slow) = (client(&cluster, &[0]), TableName::new("ods", "slow"));
    refresh_everywhere(&doris, &orders()).await;
    cluster.inject(Fault::hang().matching("`slow`"));
    let loads = join_all((0..9).map(|_| doris.load("paimon", &slow)));
    let (loaded, ()) = tokio::join!(loads, async {
        until_received(&cluster, LOAD, 9 * 3).await;
        refresh_everywhere(&doris, &orders()).await;
        assert_eq!(replays(&cluster, &doris.sync().await.unwrap()), "CCC");
        let fenced = doris.load("paimon", &orders().table.unwrap()).await;
        assert_eq!(fenced.unwrap().unloaded, []);
        cluster.heal();
    });
    assert!(loaded.into_iter().all(|it| it.unwrap().unloaded.is_empty()));
}

#[tokio::test]
async fn a_listing_does_not_ask_for_the_tables_of_a_skipped_database() {
    let (warehouse, cluster) = two_catalogs(|_| {}).await;
    TableWriter::create(&warehouse, "Dwd", "users", &[]).unwrap();
    let doris = client(&cluster, &[0]);
    let listing = doris
        .list("paimon", ["dwd".into()].into(), &Default::default())
        .await
        .unwrap();
    let names = Vec::from_iter(listing.tables.iter().map(ToString::to_string));
    assert_eq!(names, ["ods.orders", "ods.slow"]);
    assert_eq!(cluster.records().starting_with("SHOW TABLES").len(), 1);
    let listing = doris
        .list("paimon", [].into(), &Default::default())
        .await
        .unwrap();
    assert_eq!(listing.tables.len(), 3);
}
