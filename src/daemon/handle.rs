//! The daemon as the HTTP server sees it.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::LocalPoolHandle;

use super::barrier::{Barriers, unavailable};
use super::driver::{Mailbox, Request};
use super::election::Role;
use super::{Options, joined};
use crate::VERSION;
use crate::http::{Answer, Backend, HttpSettings};
use refreshd_core::model::{BarrierRequest, DaemonStatus, Status};

/// A loop that takes longer than this to answer counts as stuck.
const LOOP_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_WAITING_READERS: usize = 1024;

type Reader = oneshot::Sender<Arc<Status>>;

pub struct Handle {
    pub options: Options,
    pub reload_error: watch::Sender<Option<String>>,
    pub mailbox: Mailbox,
    readers: mpsc::Sender<Reader>,
    barriers: Barriers,
    stop: CancellationToken,
}

impl Handle {
    /// Also gives the task that renders the status until `stop`.
    pub fn new(
        mailbox: Mailbox,
        role: watch::Receiver<Role>,
        settings: watch::Receiver<HttpSettings>,
        options: Options,
        stop: CancellationToken,
    ) -> (Arc<Self>, impl Future<Output = ()>) {
        let (reader_sender, readers) = mpsc::channel(MAX_WAITING_READERS);
        let handle = Arc::new(Self {
            options,
            reload_error: watch::Sender::new(None),
            barriers: Barriers::new(mailbox.clone(), role, settings),
            mailbox,
            readers: reader_sender,
            stop,
        });
        (handle.clone(), handle.serve_readers(readers))
    }

    /// Renders one status at a time, for all who asked before that render began.
    async fn serve_readers(self: Arc<Self>, mut readers: mpsc::Receiver<Reader>) {
        let serve = async {
            // Always one thread, because the allocator keeps freed memory for each thread apart.
            let thread = LocalPoolHandle::new(1);
            let mut waiting = Vec::new();
            while readers.recv_many(&mut waiting, usize::MAX).await > 0 {
                if let Some(status) = self.render(&thread).await.map(Arc::new) {
                    for reader in waiting.drain(..) {
                        let _ = reader.send(status.clone());
                    }
                }
                waiting.clear();
            }
        };
        self.stop.run_until_cancelled(serve).await;
    }

    async fn render(&self, thread: &LocalPoolHandle) -> Option<Status> {
        // Read before the tables, so that a status never claims more than its tables show.
        let (ready, reload_error) = (self.is_ready(), self.reload_error.borrow().clone());
        let parts = timeout(LOOP_TIMEOUT, self.mailbox.ask(Request::StatusParts));
        let parts = parts.await.ok()??;
        let daemon = DaemonStatus {
            version: VERSION.to_owned(),
            ready,
            leader: parts.leader,
            dry_run: self.options.dry_run,
            reload_error,
        };
        let render = move || async move { parts.view.into_status() };
        let mut status = joined(thread.spawn_pinned(render).await).await;
        (status.daemon, status.doris) = (daemon, parts.doris);
        if !status.daemon.leader {
            status.waiting_barriers = self.barriers.waiting();
        }
        Some(status)
    }
}

#[async_trait]
impl Backend for Handle {
    async fn status(&self) -> Option<Arc<Status>> {
        let (reader, status) = oneshot::channel();
        self.readers.send(reader).await.ok()?;
        status.await.ok()
    }

    async fn is_alive(&self) -> bool {
        let pong = timeout(LOOP_TIMEOUT, self.mailbox.ask(Request::Ping)).await;
        matches!(pong, Ok(Some(())))
    }

    fn is_ready(&self) -> bool {
        *self.mailbox.ready.borrow() && !self.stop.is_cancelled()
    }

    async fn barrier(&self, request: BarrierRequest, relayed: bool) -> Answer {
        if self.options.dry_run {
            return unavailable("this is a dry run, which refreshes nothing: drop --dry-run");
        }
        let answer = self.barriers.call(request, relayed);
        let answer = self.stop.run_until_cancelled(answer).await;
        answer.unwrap_or_else(|| unavailable("refreshd is stopping: call again"))
    }

    fn may_relay(&self) -> bool {
        self.barriers.may_relay()
    }
}

#[cfg(test)]
impl Handle {
    pub fn on(mailbox: Mailbox) -> Arc<Handle> {
        let settings = watch::channel(HttpSettings::default());
        let (role, stop) = (watch::channel(Role::Leader).1, CancellationToken::new());
        let (handle, renderer) = Handle::new(mailbox, role, settings.1, Options::default(), stop);
        tokio::spawn(renderer);
        handle
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;

    use super::*;
    use crate::daemon::clock::Clock;
    use crate::daemon::driver::StatusParts;
    use refreshd_core::planner::{Beginning, Planner, PlannerSettings};

    #[tokio::test]
    async fn a_stuck_loop_is_not_alive_and_gives_no_status() {
        let (mailbox, _unserved) = Mailbox::unattended();
        let handle = Handle::on(mailbox);
        assert_eq!(
            tokio::join!(handle.is_alive(), handle.status()),
            (false, None)
        );
    }

    #[tokio::test]
    async fn readers_share_a_render_only_if_it_began_after_they_asked() {
        let (mailbox, mut requests) = Mailbox::unattended();
        let handle = Handle::on(mailbox);
        let clock = Clock::start();
        let settings = PlannerSettings {
            catalogs: Vec::new(),
            max_statements_per_second: 1.0,
            dry_run: false,
        };
        let planner = Planner::new(clock.reading(), settings, Beginning::Start);
        tokio::spawn(async move {
            while let Some(Request::StatusParts(reply)) = requests.recv().await {
                let _ = reply.send(StatusParts {
                    view: planner.view(clock.reading()),
                    doris: Default::default(),
                    leader: true,
                });
            }
        });

        let together = join_all((0..10).map(|_| handle.status())).await;
        let together: Vec<_> = together.into_iter().map(Option::unwrap).collect();
        assert!(together.iter().all(|one| Arc::ptr_eq(one, &together[0])));
        assert!(!Arc::ptr_eq(&handle.status().await.unwrap(), &together[0]));
    }
}
