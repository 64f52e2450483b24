//! Runs work that blocks on a disk on tokio's blocking threads. A whole check goes there at once,
//! and a thread takes one read after another, since waking a thread costs more than a read.
//!
//! A call into a dead mount cannot be cancelled. So a slow read makes room for another, up to a
//! limit, and a table that has a stuck read is not given a second thread.

use std::collections::{HashMap, VecDeque};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, timeout};

const WORKING_THREADS: usize = 4;
const MOST_THREADS: usize = 32;
/// A read is slow after one of this many parts of the timeout.
const PARTS: u32 = 10;

pub struct DiskThreads {
    shared: Arc<Mutex<Shared>>,
    /// For each subject whose read has timed out, a channel that closes when that read ends.
    stuck: Mutex<HashMap<String, oneshot::Sender<()>>>,
    timeout: Duration,
}

#[derive(Default)]
struct Shared {
    waiting: VecDeque<Box<dyn FnOnce() + Send>>,
    /// When each thread that is running began its read.
    began: [Option<Instant>; MOST_THREADS],
}

impl DiskThreads {
    pub fn new(timeout: Duration) -> Self {
        Self {
            shared: Arc::default(),
            stuck: Mutex::default(),
            timeout,
        }
    }

    /// Runs a future that blocks instead of yielding. `subject` names what it reads.
    /// `None`: it timed out.
    pub async fn run<T: Send + 'static>(
        &self,
        subject: &str,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Option<T> {
        if (self.stuck.lock().get(subject)).is_some_and(|it| !it.is_closed()) {
            // Its last read may still wait for a thread.
            self.add_thread_if_needed();
            return None;
        }
        let ((reply, mut answer), (unended, held)) = (oneshot::channel(), oneshot::channel());
        self.shared.lock().waiting.push_back(Box::new(move || {
            let _held = held;
            if !reply.is_closed() {
                let _ = reply.send(AssertUnwindSafe(work).catch_unwind().now_or_never());
            }
        }));
        for _ in 0..PARTS {
            self.add_thread_if_needed();
            if let Ok(ended) = timeout(self.timeout / PARTS, &mut answer).await {
                return ended.ok()??.ok();
            }
        }
        let mut stuck = self.stuck.lock();
        stuck.retain(|_, it| !it.is_closed());
        stuck.insert(subject.into(), unended);
        None
    }

    fn add_thread_if_needed(&self) {
        let mut shared = self.shared.lock();
        let is_working = |began: &&Instant| began.elapsed() < self.timeout / PARTS;
        if !shared.waiting.is_empty()
            && shared.began.iter().flatten().filter(is_working).count() < WORKING_THREADS
            && let Some(place) = shared.began.iter().position(Option::is_none)
        {
            shared.began[place] = Some(Instant::now());
            let shared = self.shared.clone();
            let reads = std::iter::from_fn(move || shared.lock().next(place));
            spawn_blocking(move || reads.for_each(|read| read()));
        }
    }
}

impl Shared {
    /// The next read for the thread in this place. With none, the thread ends.
    fn next(&mut self, place: usize) -> Option<Box<dyn FnOnce() + Send>> {
        let read = self.waiting.pop_front();
        self.began[place] = read.as_ref().map(|_| Instant::now());
        read
    }
}

#[cfg(test)]
mod tests {
    use std::sync::RwLock;

    use futures_util::future::join_all;

    use super::*;

    async fn answers(disk: &DiskThreads, subject: &str) -> bool {
        for _ in 0..3000 {
            if disk.run(subject, async { 7 }).await == Some(7) {
                return true;
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        false
    }

    #[tokio::test]
    async fn a_read_that_panics_fails_alone() {
        let disk = DiskThreads::new(Duration::from_secs(600));
        let read = async |number: usize| {
            let work = async move { 100 / (number % 2) };
            disk.run(&number.to_string(), work).await
        };
        let answers = join_all((0..4 * MOST_THREADS).map(read)).await;
        for (number, answer) in answers.into_iter().enumerate() {
            assert_eq!(answer, (number % 2 == 1).then_some(100));
        }
    }

    #[tokio::test]
    async fn a_read_that_timed_out_before_it_began_does_not_block_its_table() {
        let disk = DiskThreads::new(Duration::from_millis(20));
        let never_slow = Instant::now() + Duration::from_secs(3600);
        disk.shared.lock().began[..WORKING_THREADS].fill(Some(never_slow));
        assert_eq!(disk.run("t", async { 7 }).await, None);
        disk.shared.lock().began.fill(None);
        assert!(answers(&disk, "t").await);
    }

    #[tokio::test]
    async fn hung_reads_time_out_and_leave_threads_for_other_tables() {
        let disk = DiskThreads::new(Duration::from_millis(20));
        let mount = Arc::new(RwLock::new(()));
        let (revive, revived) = std::sync::mpsc::channel::<()>();
        let (hang, hung) = std::sync::mpsc::channel();
        let held = mount.clone();
        std::thread::spawn(move || {
            let _dead = held.write().unwrap();
            hang.send(()).unwrap();
            revived.recv().unwrap_err();
        });
        hung.recv().unwrap();

        let hung_tables = WORKING_THREADS + 2;
        for attempt in 0..2 * MOST_THREADS {
            let mount = mount.clone();
            let read = async move { drop(mount.read()) };
            let subject = format!("t{}", attempt % hung_tables);
            assert_eq!(disk.run(&subject, read).await, None);
        }
        assert!(answers(&disk, "healthy").await);
        drop(revive);
        assert!(answers(&disk, "t0").await);
    }
}
