//! Where commands wait for the writer.

use std::sync::Arc;

use baryon_model::Apply;
use tokio::sync::{Semaphore, mpsc, oneshot};

use crate::writer::{Client, Job, Order};
use crate::{Error, Failure, Outcome, QUEUE};

/// The way to this server's writer.
pub struct Queue<A: Apply> {
    orders: mpsc::UnboundedSender<Order<A>>,
    /// A command keeps its place until it runs, also once the writer has sorted it in.
    places: Arc<Semaphore>,
}

impl<A: Apply> Clone for Queue<A> {
    fn clone(&self) -> Self {
        Self { orders: self.orders.clone(), places: self.places.clone() }
    }
}

impl<A: Apply> Queue<A> {
    /// With the writer's end.
    pub fn new() -> (Self, mpsc::UnboundedReceiver<Order<A>>) {
        let (orders, received) = mpsc::unbounded_channel();
        (Self { orders, places: Arc::new(Semaphore::new(QUEUE)) }, received)
    }

    pub fn is_closed(&self) -> bool {
        self.orders.is_closed()
    }

    pub async fn closed(&self) {
        self.orders.closed().await;
    }

    pub fn push(&self, command: A::Command, client: Client<A>) -> Result<(), Failure<A::Error>> {
        let _place = self.places.clone().try_acquire_owned().map_err(|_| Failure::Overloaded)?;
        let order = Order::Run(Job { command, client, _place });
        self.orders.send(order).map_err(|_| Failure::not_stored(Error::Closed))
    }

    pub async fn run(&self, command: A::Command) -> Outcome<A> {
        let (reply, outcome) = oneshot::channel();
        self.push(command, Client::Local(reply))?;
        outcome.await.unwrap_or(Err(Failure::Crashed))
    }

    /// Gives an order, and waits until it is carried out.
    pub async fn order(&self, order: fn(oneshot::Sender<()>) -> Order<A>) {
        let (done, dropped) = oneshot::channel();
        drop(self.orders.send(order(done)));
        let _ = dropped.await;
    }
}
