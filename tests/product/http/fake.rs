//! The real HTTP server in front of a backend that a test scripts.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard};

use refreshd::VERSION;
use refreshd::http::{self, Backend, HttpSettings};
use refreshd_core::model::*;
use reqwest::RequestBuilder;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

#[derive(Default)]
pub struct Script {
    /// `None`: the loop is not answering.
    pub status: Option<Arc<Status>>,
    pub ready: bool,
    /// The errors of the next barrier calls. Later calls succeed.
    pub errors: VecDeque<BarrierError>,
    /// Each call, and whether it was relayed.
    pub calls: Vec<(BarrierRequest, bool)>,
}

struct Scripted {
    script: Mutex<Script>,
    held: watch::Sender<bool>,
}

#[async_trait::async_trait]
impl Backend for Scripted {
    async fn status(&self) -> Option<Arc<Status>> {
        self.script.lock().unwrap().status.clone()
    }

    async fn is_alive(&self) -> bool {
        self.script.lock().unwrap().status.is_some()
    }

    fn is_ready(&self) -> bool {
        self.script.lock().unwrap().ready
    }

    async fn barrier(&self, request: BarrierRequest, relayed: bool) -> http::Answer {
        self.script.lock().unwrap().calls.push((request, relayed));
        drop(self.held.subscribe().wait_for(|held| !held).await);
        let error = self.script.lock().unwrap().errors.pop_front();
        error.map_or_else(|| Ok(Arc::new(report())), |it| Err(it.into()))
    }

    fn may_relay(&self) -> bool {
        false
    }
}

pub struct Fake {
    pub address: SocketAddr,
    pub settings: watch::Sender<HttpSettings>,
    pub stop: CancellationToken,
    backend: Arc<Scripted>,
    client: reqwest::Client,
}

impl Fake {
    pub fn start(tables: Vec<TableStatus>) -> Self {
        Self::start_on("127.0.0.1:0", tables)
    }

    pub fn start_on(address: &str, tables: Vec<TableStatus>) -> Self {
        let listener = http::listen(address.parse().unwrap()).unwrap();
        let port = listener.local_addr().unwrap().port();
        let backend = Arc::new(Scripted {
            script: Mutex::new(Script {
                status: Some(Arc::new(status(tables))),
                ready: true,
                ..Script::default()
            }),
            held: watch::Sender::new(false),
        });
        let (settings, seen) = watch::channel(HttpSettings {
            token: None,
            max_metric_tables: 2000,
        });
        let stop = CancellationToken::new();
        tokio::spawn(http::serve(listener, backend.clone(), seen, stop.clone()));
        Self {
            address: ([127, 0, 0, 1], port).into(),
            settings,
            stop,
            backend,
            client: reqwest::Client::builder().no_proxy().build().unwrap(),
        }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn script(&self) -> MutexGuard<'_, Script> {
        self.backend.script.lock().unwrap()
    }

    pub fn edit_status(&self, edit: impl FnOnce(&mut Status)) {
        edit(Arc::make_mut(self.script().status.as_mut().unwrap()));
    }

    /// Adds a catalog with no warehouse, whose configured retention is too short.
    pub fn add_blind_catalog(&self) {
        self.edit_status(|status| {
            status.catalogs.push(CatalogStatus {
                name: "blind".into(),
                warehouse: None,
                assumed_verdict: Some(Verdict::Unsafe),
                ..status.catalogs[0].clone()
            });
        });
    }

    /// As after one FE has refused the login, which stops refreshd from trying the others.
    pub fn refuse_login(&self) {
        self.edit_status(|Status { doris, .. }| {
            doris.master_up = false;
            doris.error = Some("fe-0:9030 refused the login".into());
            for frontend in &mut doris.frontends {
                frontend.error = doris.error.clone();
            }
        });
    }

    /// As when the network has gone: Doris's last list still calls every FE alive.
    pub fn lose_doris(&self) {
        self.edit_status(|Status { doris, .. }| {
            (doris.master, doris.master_up) = (None, false);
            for frontend in &mut doris.frontends {
                frontend.role = "follower".into();
                frontend.error = Some(format!("{} did not answer", frontend.address).into());
            }
        });
    }

    pub fn set_token(&self, token: &str) {
        self.settings
            .send_modify(|it| it.token = Some(token.into()));
    }

    /// While held, barrier calls wait.
    pub fn hold_barriers(&self, held: bool) {
        self.backend.held.send_replace(held);
    }

    pub async fn get(&self, path: &str) -> (u16, String) {
        let response = self.reading(path).send().await.unwrap();
        (response.status().as_u16(), response.text().await.unwrap())
    }

    pub fn reading(&self, path: &str) -> RequestBuilder {
        self.client.get(self.url() + path)
    }

    pub fn barrier(&self, query: &str) -> RequestBuilder {
        let url = format!("{}/v1/catalogs/paimon/refresh?{query}", self.url());
        self.client.post(url)
    }
}

pub fn report() -> BarrierReport {
    BarrierReport {
        fenced: true,
        catalog: "paimon".into(),
        tables_checked: 3,
        refreshed: vec!["ods.orders".into()],
        scope: Some(Scope::Table),
        confirmed_frontends: vec!["fe-0:9030".into(), "fe-1:9030".into()],
        dead_frontends: vec!["fe-2:9030".into()],
        warnings: vec!["FE fe-2:9030 is down".into()],
    }
}

pub const FIX: &str =
    "ALTER TABLE `paimon`.`ods`.`orders` SET ('snapshot.num-retained.max' = '200');";

pub fn short_lived() -> BarrierError {
    BarrierError::ShortLived(Arc::new([ShortLived {
        table: "ods.orders".into(),
        lifetime_seconds: 190.0,
        advice: FIX.into(),
    }]))
}

pub fn time(clock: &str) -> WallTime {
    format!("2026-03-01T{clock}+08:00").parse().unwrap()
}

fn refreshed() -> Happening {
    Happening {
        at: time("02:59:00"),
        times: 1,
        since: None,
        what: Happened::Refresh(Refreshed {
            scope: Scope::Table,
            reason: Reason::Expiry,
            outcome: Outcome::Ok,
            error: None,
        }),
    }
}

/// A healthy table in `paimon.ods`.
pub fn table(name: &str) -> TableStatus {
    TableStatus {
        report: TableReport {
            catalog: "paimon".into(),
            database: "ods".into(),
            table: name.into(),
            latest_snapshot: Some(813),
            earliest_snapshot: Some(709),
            schema_id: Some(2),
            declared: Some(Retention::default().into()),
            retention_source: Some(RetentionSource::Observed),
            commit_interval_seconds: Some(10.0),
            lifetime_seconds: Some(1040.0),
            longest_safe_query_seconds: Some(823.0),
            interval_seconds: Some(228.0),
            verdict: Verdict::Ok,
            advice: None,
            fix: None,
            alter_statement: None,
        },
        floor_snapshot: Some(807),
        lag_snapshots: Some(6),
        lag_seconds: Some(55.0),
        expiry_headroom_seconds: Some(780.0),
        max_staleness_seconds: Some(300.0),
        max_query_duration_seconds: 600.0,
        deadline: Some(time("03:03:00")),
        next_refresh: Some(NextRefresh {
            at: time("03:02:48"),
            reason: Reason::Expiry,
        }),
        last_refreshed: Some(LastRefresh {
            at: time("02:59:00"),
            reason: Reason::Expiry,
        }),
        last_expired: None,
        error: None,
        recent: vec![refreshed()],
    }
}

pub fn table_with(name: &str, edit: impl FnOnce(&mut TableStatus)) -> TableStatus {
    let mut table = table(name);
    edit(&mut table);
    table
}

pub fn many_tables(count: usize) -> Vec<TableStatus> {
    (0..count).map(|n| table(&format!("t{n:05}"))).collect()
}

pub fn unsafe_table(name: &str) -> TableStatus {
    table_with(name, |it| {
        it.report.verdict = Verdict::Unsafe;
        it.report.advice = Some(format!("No ALTER TABLE is in force. Keep more: {FIX}"));
        it.report.alter_statement = Some(FIX.into());
        it.report.fix = Some("Keep 200 snapshots.".into());
        it.report.longest_safe_query_seconds = Some(95.0);
        it.expiry_headroom_seconds = Some(120.0);
    })
}

/// A table whose cached snapshot expired long before its recent history.
pub fn recovered_table(name: &str) -> TableStatus {
    let (from, until) = (time("01:10:00"), Some(time("01:10:40")));
    table_with(name, |it| it.last_expired = Some(Expired { from, until }))
}

/// One table in each kind of trouble, each named for it, the least troubled first.
pub fn troubled_tables() -> Vec<TableStatus> {
    vec![
        table("fine"),
        table_with("tight", |it| it.report.verdict = Verdict::Tight),
        unsafe_table("unsafe"),
        table_with("failing", |it| it.error = Some("Access denied".into())),
        table_with("stale", |it| it.lag_seconds = Some(301.0)),
        table_with("expiring", |it| {
            it.expiry_headroom_seconds = Some(599.0);
            it.report.interval_seconds = Some(27.0);
        }),
        table_with("expired", |it| {
            it.floor_snapshot = Some(669);
            it.expiry_headroom_seconds = Some(-400.0);
            it.last_expired = Some(Expired {
                from: time("02:59:05"),
                until: None,
            });
            let what = Happened::Miss {
                floor_snapshot: 669,
                earliest_snapshot: 709,
            };
            let (since, at) = (Some(time("02:59:05")), time("02:59:30"));
            it.recent.insert(
                0,
                Happening {
                    at,
                    times: 1,
                    since,
                    what,
                },
            );
        }),
    ]
}

fn status(tables: Vec<TableStatus>) -> Status {
    let frontend = |address: &str, role: &str| FrontendStatus {
        address: address.into(),
        role: role.into(),
        alive: true,
        version: Some("doris-3.0.6".into()),
        replay_delay_seconds: Some(0.25),
        error: None,
    };
    let mut refresh_duration = Histogram::default();
    refresh_duration.record(std::time::Duration::from_millis(20));
    Status {
        time: time("03:00:00"),
        watching_since: time("01:00:00"),
        incidents: Vec::new(),
        daemon: DaemonStatus {
            version: VERSION.into(),
            ready: true,
            leader: true,
            ..DaemonStatus::default()
        },
        doris: DorisStatus {
            master: Some("fe-0:9030".into()),
            master_up: true,
            frontends: vec![
                frontend("fe-0:9030", "master"),
                frontend("fe-1:9030", "follower"),
            ],
            ..DorisStatus::default()
        },
        shortages: Vec::new(),
        waiting_barriers: 0,
        refresh_duration,
        catalogs: vec![CatalogStatus {
            name: "paimon".into(),
            warehouse: Some("s3://lake/warehouse".into()),
            error: None,
            warnings: Vec::new(),
            assumed_verdict: None,
            worst_lag_seconds: Some(55.0),
            least_headroom_seconds: Some(780.0),
            last_good_poll: Some(time("02:59:59")),
            idle_poll_interval_seconds: Some(30.0),
            interval_seconds: None,
            next_refresh: None,
            dags: Vec::new(),
            storage_requests: 1200,
            storage_errors: 0,
            floors_expired: 0,
            refreshes: vec![RefreshCount {
                scope: Scope::Table,
                reason: Reason::Expiry,
                outcome: Outcome::Ok,
                count: 7,
            }],
        }],
        recent: vec![RecentEntry {
            catalog: "paimon".into(),
            table: Some("ods.orders".into()),
            happening: refreshed(),
        }],
        tables,
    }
}
