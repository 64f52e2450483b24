//! Finding the Master, and doing without.

use futures_util::FutureExt;
use refreshd_core::model::DorisErrorKind as Kind;
use refreshd_lab::{Fault, Release};

use super::*;
use crate::support::eventually;
use crate::support::proxy::{Mode, Proxy};

#[tokio::test]
async fn a_new_master_is_followed_even_when_the_only_configured_fe_is_gone() {
    let cluster = stand_in(|_| {}).await;
    let doris = client(&cluster, &[0]);
    doris.refresh(&orders()).await.unwrap();
    cluster.kill(0);
    assert_eq!(
        doris.refresh(&orders()).await.unwrap_err().kind,
        Kind::Unavailable
    );
    assert_eq!(doris.sync().await.unwrap_err().kind, Kind::Unavailable);
    cluster.elect(2);
    cluster.take_records();
    doris.refresh(&orders()).await.unwrap();
    assert_eq!(receivers(&cluster, "REFRESH"), [2]);
}

#[tokio::test]
async fn a_restart_costs_no_failed_or_forwarded_refresh() {
    let cluster = stand_in(|_| {}).await;
    let doris = client(&cluster, &[0]);
    doris.refresh(&orders()).await.unwrap();
    for master in [0, 1] {
        cluster.kill_all();
        eventually("connections to close", async || {
            (cluster.connections() == 0).then_some(())
        })
        .await;
        cluster.elect(master);
        cluster.revive_all().unwrap();
        cluster.take_records();
        doris.refresh(&orders()).await.unwrap();
        assert_eq!(receivers(&cluster, "REFRESH"), [master]);
    }
}

#[tokio::test]
async fn a_deposed_master_that_still_answers_is_outvoted() {
    let cluster = stand_in(|_| {}).await;
    let doris = client(&cluster, &[0]);
    doris.check_in().await;
    cluster.elect_unnoticed_by(1, &[0]);
    doris.refresh(&orders()).await.unwrap();
    assert_eq!(
        cluster.take_records().refreshes_of("ods.orders"),
        0,
        "the OK was empty"
    );

    let report = doris.sync().await.unwrap();
    assert!(report.master_changed);
    assert_eq!(replays(&cluster, &report), "UCC");
    doris.refresh(&orders()).await.unwrap();
    assert_eq!(receivers(&cluster, "REFRESH"), [1]);
    assert!(
        !doris.sync().await.unwrap().master_changed,
        "it is told once"
    );
}

#[tokio::test]
async fn a_master_that_refuses_is_left_as_soon_as_the_majority_names_another() {
    let cluster = stand_in(|_| {}).await;
    let doris = client(&cluster, &[0]);
    cluster.elect_unnoticed_by(1, &[0, 2]);
    cluster.inject(
        Fault::fail("Master FE is not ready")
            .matching("REFRESH")
            .on(0),
    );
    doris.refresh(&orders()).await.unwrap_err();
    cluster.elect_unnoticed_by(1, &[0]);
    doris.refresh(&orders()).await.unwrap();
    assert_eq!(receivers(&cluster, "REFRESH"), [0, 1]);
}

#[tokio::test]
async fn a_new_or_recovered_master_is_announced_and_one_that_only_failed_is_not() {
    let cluster = stand_in(|_| {}).await;
    let doris = client(&cluster, &[0]);
    let is_announced = async || {
        doris.check_in().await;
        doris.master_found().now_or_never().is_some()
    };
    assert!(!is_announced().await);
    for refusal in ["Execute timeout", "Master FE is not ready"] {
        cluster.inject(Fault::fail(refusal).matching("REFRESH").times(1));
        doris.refresh(&orders()).await.unwrap_err();
        assert!(!is_announced().await);
    }
    cluster.elect(1);
    assert!(is_announced().await);
    cluster.kill(1);
    assert!(!is_announced().await);
    cluster.revive(1).unwrap();
    assert!(is_announced().await);
    assert!(!is_announced().await);
}

#[tokio::test]
async fn a_change_of_master_matters_only_to_an_unconfirmed_refresh() {
    let cluster = stand_in(|_| {}).await;
    let doris = client(&cluster, &[0, 1, 2]);
    doris.refresh(&orders()).await.unwrap();
    doris.sync().await.unwrap();
    cluster.elect(1);
    assert!(!doris.sync().await.unwrap().master_changed);

    doris.refresh(&orders()).await.unwrap();
    cluster.lose_master();
    assert_eq!(doris.sync().await.unwrap_err().kind, Kind::Unavailable);
    doris.check_in().await;
    assert!(!doris.status().master_up);
    cluster.elect(2);
    doris.check_in().await;
    assert!(doris.sync().await.unwrap().master_changed);
}

#[tokio::test]
async fn an_unreachable_master_is_reached_through_a_follower_until_it_is_back() {
    let cluster = stand_in(|_| {}).await;
    let proxy = Proxy::start(cluster.address(0));
    cluster.advertise(0, proxy.address());
    proxy.set(Mode::Reset);
    let doris = client(&cluster, &[2, 1]);
    doris.refresh(&orders()).await.unwrap();
    assert_eq!(receivers(&cluster, "REFRESH"), [2]);
    assert!(all_confirmed(&doris.sync().await.unwrap(), 3));
    let status = doris.status();
    assert!(status.master_up);
    assert_eq!(status.master, Some(proxy.address().to_string().into()));
    assert_eq!(
        status.forwarding_through,
        Some(cluster.address(2).to_string().into())
    );

    proxy.set(Mode::Pass);
    doris.check_in().await;
    doris.refresh(&orders()).await.unwrap();
    assert_eq!(receivers(&cluster, "REFRESH"), [0]);
    assert_eq!(doris.status().forwarding_through, None);
}

#[tokio::test]
async fn configured_addresses_reach_fes_whose_advertised_ones_do_not() {
    let (cluster, _ports) = advertising_closed_ports().await;
    let doris = client(&cluster, &[2, 1, 0]);
    doris.refresh(&orders()).await.unwrap();
    assert_eq!(receivers(&cluster, "REFRESH"), [0]);
    assert!(all_confirmed(&doris.sync().await.unwrap(), 3));
    assert_eq!(receivers(&cluster, "SYNC").len(), 2);
}

/// A client that is told only of a load balancer, whose turns begin at FE `first`.
async fn behind_a_load_balancer(cluster: &StandIn, first: usize) -> Doris {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let doris = Doris::new(settings(cluster, &[listener.local_addr().unwrap()]));
    let backends = cluster.addresses();
    tokio::spawn(async move {
        for backend in backends.into_iter().cycle().skip(first) {
            let (mut client, _) = listener.accept().await.unwrap();
            tokio::spawn(async move {
                let mut fe = tokio::net::TcpStream::connect(backend).await?;
                tokio::io::copy_bidirectional(&mut client, &mut fe).await
            });
        }
    });
    doris
}

#[tokio::test]
async fn a_load_balancer_serves_when_no_fe_can_be_reached_without_it() {
    for first in 0..3 {
        let (cluster, _ports) = advertising_closed_ports().await;
        let doris = behind_a_load_balancer(&cluster, first).await;
        let target = orders();
        for _ in 0..4 {
            doris
                .list("paimon", [].into(), &Default::default())
                .await
                .unwrap();
            let (refreshed, synced) = tokio::join!(doris.refresh(&target), doris.sync());
            refreshed.unwrap();
            assert!(all_confirmed(&synced.unwrap(), 3));
            doris.check_in().await;
            let status = doris.status();
            assert!(status.master_up && status.forwarding_through.is_some());
        }
    }
}

#[tokio::test]
async fn a_load_balancer_is_only_the_way_in() {
    let cluster = stand_in(|_| {}).await;
    let doris = behind_a_load_balancer(&cluster, 1).await;
    for _ in 0..4 {
        doris.refresh(&orders()).await.unwrap();
        assert!(all_confirmed(&doris.sync().await.unwrap(), 3));
        let records = cluster.take_records();
        assert_eq!(records.forwarded_refreshes(), 0);
        let mut synced: Vec<_> = records
            .starting_with("SYNC")
            .iter()
            .map(|it| it.fe)
            .collect();
        synced.sort();
        assert_eq!(synced, [1, 2]);
        cluster.kill_all();
        cluster.revive_all().unwrap();
        eventually("connections to close", async || {
            (cluster.connections() == 0).then_some(())
        })
        .await;
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn an_observer_on_a_host_of_its_own_leads_to_the_rest() {
    let cluster = stand_in(|it| {
        (it.hosts, it.confuse_shared_hosts) = (host_of_its_own, true);
        (it.frontends, it.observers) = (4, 1);
    })
    .await;
    let doris = client(&cluster, &[3]);
    doris.refresh(&orders()).await.unwrap();
    assert_eq!(replays(&cluster, &doris.sync().await.unwrap()), "CCCC");
    assert_eq!(receivers(&cluster, "REFRESH"), [0]);
    let roles: Vec<_> = doris
        .status()
        .frontends
        .iter()
        .map(|fe| fe.role.to_string())
        .collect();
    assert_eq!(roles, ["master", "follower", "follower", "observer"]);
}

#[tokio::test]
async fn with_no_way_to_list_the_fes_the_configured_ones_serve_in_turn() {
    let cluster = stand_in(|it| (it.release, it.admin) = (Release::V2_1, false)).await;
    cluster.inject(Fault::fail("No backend available").matching("frontends()"));
    let doris = client(&cluster, &[1, 2]);
    doris.refresh(&orders()).await.unwrap();
    let report = doris.sync().await.unwrap();
    assert_eq!(replays(&cluster, &report), "-CC");
    assert!(report.has_unreachable_frontends && report.caveat.unwrap().contains("name every FE"));
    assert_eq!(doris.status().master, None);

    cluster.inject(
        Fault::fail("Node catalog is not ready")
            .matching("REFRESH")
            .on(1),
    );
    assert_eq!(
        doris.refresh(&orders()).await.unwrap_err().kind,
        Kind::Unavailable
    );
    doris.refresh(&orders()).await.unwrap();
    doris.check_in().await;
    doris.refresh(&orders()).await.unwrap();
    assert_eq!(receivers(&cluster, "REFRESH"), [1, 1, 2, 2]);

    cluster.lose_master();
    assert_eq!(doris.sync().await.unwrap_err().kind, Kind::Unavailable);
    cluster.elect(0);
    cluster.change(|it| it.admin = true);
    doris.check_in().await;
    assert_eq!(
        replays(&cluster, &doris.sync().await.unwrap()),
        "CCC",
        "a grant needs no restart"
    );
}

#[tokio::test]
async fn refreshes_go_on_while_the_list_of_fes_hangs() {
    let cluster = stand_in(|_| {}).await;
    let running = impatient(&cluster, &[cluster.address(1)]);
    eventually("a round", async || running.sync().await.ok()).await;
    cluster.inject(Fault::hang().matching("SHOW FRONTENDS"));
    let starting = impatient(&cluster, &cluster.addresses());
    for doris in [&running, &starting] {
        eventually("a refresh that holds", async || {
            let report = doris.refresh(&orders()).await.ok()?;
            let round = doris.sync().await.ok()?;
            (report.unopened.is_empty() && all_confirmed(&round, 3)).then_some(())
        })
        .await;
        assert!(doris.list_of_frontends_hangs());
    }
    cluster.heal();
    eventually("the list to be used again", async || {
        running.sync().await.ok().filter(|it| it.caveat.is_none())
    })
    .await;
    assert_eq!(running.status().forwarding_through, None);
}

#[tokio::test]
async fn a_user_without_admin_is_refused_the_list_once_for_each_connection() {
    let cluster = stand_in(|it| (it.release, it.admin) = (Release::V3_0, false)).await;
    let doris = client(&cluster, &[1]);
    for _ in 0..5 {
        doris.check_in().await;
    }
    assert!(doris.status().master.is_some());
    let records = cluster.records();
    let refusals = records.starting_with("SHOW FRONTENDS").len();
    assert!((1..=records.logins).contains(&refusals), "{refusals}");
}

#[tokio::test]
async fn fes_of_two_clusters_are_refused() {
    let (ours, theirs) = (
        stand_in(|_| {}).await,
        stand_in(|it| it.cluster_id = 7).await,
    );
    let doris = Doris::new(settings(&ours, &[ours.address(1), theirs.address(0)]));
    let error = doris.refresh(&orders()).await.unwrap_err();
    assert_eq!(error.kind, Kind::Login);
    assert!(
        error.message.contains("different clusters (1234567 and 7)"),
        "{error}"
    );
    assert_eq!(
        ours.records().refreshes().len() + theirs.records().refreshes().len(),
        0
    );
}

#[tokio::test]
async fn an_advertised_address_that_leads_to_another_cluster_is_not_used() {
    let (ours, theirs) = (
        stand_in(|_| {}).await,
        stand_in(|it| it.cluster_id = 7).await,
    );
    ours.advertise(0, theirs.address(0));
    let doris = client(&ours, &[1]);
    for _ in 0..2 {
        doris.refresh(&orders()).await.unwrap();
        doris.check_in().await;
    }
    assert_eq!(receivers(&ours, "REFRESH"), [1, 1]);
    assert!(receivers(&theirs, "REFRESH").is_empty());
}

#[tokio::test]
async fn a_black_hole_ends_in_an_error_and_is_recovered_from() {
    let cluster = stand_in(|it| it.frontends = 1).await;
    let proxy = Proxy::start(cluster.address(0));
    cluster.advertise(0, proxy.address());
    let doris = impatient(&cluster, &[proxy.address()]);
    eventually("a refresh", async || doris.refresh(&orders()).await.ok()).await;
    proxy.set(Mode::BlackHole);
    assert_eq!(
        doris.refresh(&orders()).await.unwrap_err().kind,
        Kind::Unavailable
    );
    assert!(doris.status().error.unwrap().contains("no FE answers"));
    proxy.set(Mode::Pass);
    eventually("a refresh", async || doris.refresh(&orders()).await.ok()).await;
}
