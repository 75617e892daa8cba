//! The check of the head that lets a client read its own write on any server. All who wait share one query.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::task::yield_now;
use tokio::time::{sleep, timeout};

use crate::database::Database;
use crate::error::{Error, Result};
use crate::replica::Replica;

/// The longest that a reader waits. It allows for a reload.
const REFRESH_TIMEOUT: Duration = Duration::from_secs(10);

type Reader = oneshot::Sender<Result<(), Arc<Error>>>;

#[derive(Clone)]
pub struct Refresher(mpsc::UnboundedSender<Reader>);

impl Refresher {
    /// Also returns the task that does the work.
    pub fn new(mut database: Database, replica: Arc<Replica>) -> (Self, impl Future<Output = ()>) {
        let (sender, mut waiting) = mpsc::unbounded_channel::<Reader>();
        let work = async move {
            let mut readers = Vec::new();
            // A query serves only those who waited before it was sent.
            while waiting.recv_many(&mut readers, usize::MAX).await > 0 {
                // The first reader's wake-up puts this task ahead of the requests that arrived with it.
                yield_now().await;
                readers.extend(std::iter::from_fn(|| waiting.try_recv().ok()));
                let outcome = match replica.catch_up(&mut database).await {
                    // The connection may just have been cut.
                    Err(Error::Sql(_)) => replica.catch_up(&mut database).await,
                    outcome => outcome,
                };
                let outcome = outcome.map(drop).map_err(Arc::new);
                readers.drain(..).for_each(|reader| drop(reader.send(outcome.clone())));
                if outcome.is_err() {
                    sleep(Duration::from_millis(50)).await;
                }
            }
        };
        (Self(sender), work)
    }

    /// Returns once all that was committed before the call is published.
    pub async fn refresh(&self) -> Result<(), Arc<Error>> {
        let (reader, outcome) = oneshot::channel();
        drop(self.0.send(reader));
        timeout(REFRESH_TIMEOUT, outcome)
            .await
            .map_err(|_| Error::Silent(REFRESH_TIMEOUT))?
            .map_err(|_| Error::Closed)?
    }
}
