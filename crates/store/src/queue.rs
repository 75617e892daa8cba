//! Where commands wait for the writer.

use baryon_model::Apply;
use tokio::sync::mpsc::error::TrySendError;
use tokio::sync::{mpsc, oneshot};

use crate::writer::{Client, Order};
use crate::{Error, Failure, Outcome};

/// The way to this server's writer.
pub struct Queue<A: Apply>(pub mpsc::Sender<Order<A>>);

impl<A: Apply> Clone for Queue<A> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<A: Apply> Queue<A> {
    pub fn push(&self, command: A::Command, client: Client<A>) -> Result<(), Failure<A::Error>> {
        self.0.try_send(Order::Run(command, client)).map_err(|error| match error {
            TrySendError::Full(_) => Failure::Overloaded,
            TrySendError::Closed(_) => Failure::not_stored(Error::Closed),
        })
    }

    pub async fn run(&self, command: A::Command) -> Outcome<A> {
        let (reply, outcome) = oneshot::channel();
        self.push(command, Client::Local(reply))?;
        outcome.await.unwrap_or(Err(Failure::Crashed))
    }

    /// Gives an order, and waits until it is carried out.
    pub async fn order(&self, order: fn(oneshot::Sender<()>) -> Order<A>) {
        let (done, dropped) = oneshot::channel();
        drop(self.0.send(order(done)).await);
        let _ = dropped.await;
    }
}
