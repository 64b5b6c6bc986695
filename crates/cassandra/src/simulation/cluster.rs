//! Runs tasks and their requests in a seeded order, on a clock of its own.

use std::cell::{Cell, RefCell};
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use futures::channel::oneshot;
use futures::future::{LocalBoxFuture, poll_fn};
use rand::prelude::*;

const MILLISECOND: i64 = 1_000;

/// When a request lands, and what it does.
type Request<S> = (i64, Box<dyn FnOnce(&mut S, i64)>);

pub struct Cluster<S> {
    pub state: RefCell<S>,
    pub clock: Cell<i64>,
    /// The longest that a request takes, in milliseconds.
    slowest: i64,
    random: RefCell<StdRng>,
    in_flight: RefCell<Vec<Request<S>>>,
    wake_at: Cell<Option<i64>>,
}

impl<S> Cluster<S> {
    pub fn new(state: S, seed: u64, now: i64, slowest: i64) -> Self {
        let (in_flight, wake_at) = Default::default();
        let random = RefCell::new(StdRng::seed_from_u64(seed));
        Self { state: RefCell::new(state), clock: Cell::new(now), slowest, random, in_flight, wake_at }
    }

    pub fn below(&self, end: i64) -> i64 {
        self.random.borrow_mut().random_range(0..end)
    }

    /// Sends a request at once. It lands even if nobody waits for it any more.
    pub fn request<T: 'static, R>(&self, run: R) -> impl Future<Output = T> + use<S, T, R>
    where
        R: FnOnce(&mut S, i64) -> T + 'static,
    {
        let delay = self.below(if self.below(12) == 0 { self.slowest } else { 10 } * MILLISECOND);
        let (reply, answer) = oneshot::channel();
        let land = move |state: &mut S, now: i64| drop(reply.send(run(state, now)));
        self.in_flight.borrow_mut().push((self.clock.get() + delay, Box::new(land)));
        async { answer.await.unwrap() }
    }

    pub async fn sleep(&self, micros: i64) {
        let until = self.clock.get() + micros;
        poll_fn(|_| {
            if self.clock.get() >= until {
                return Poll::Ready(());
            }
            self.wake_at.set(Some(self.wake_at.get().map_or(until, |other| other.min(until))));
            Poll::Pending
        })
        .await;
    }

    /// Every third task is killed at some point, and then gives `None`.
    pub async fn perhaps_crashing<T>(&self, task: impl Future<Output = T>) -> Option<T> {
        let (mut task, mut life) = (pin!(task), if self.below(3) == 0 { self.below(25) } else { i64::MAX });
        poll_fn(|context| {
            life -= 1;
            if life < 0 { Poll::Ready(None) } else { task.as_mut().poll(context).map(Some) }
        })
        .await
    }

    /// Returns when all tasks have ended and all requests have landed.
    pub fn run(&self, mut tasks: Vec<LocalBoxFuture<'_, ()>>) {
        let context = &mut Context::from_waker(Waker::noop());
        loop {
            tasks.retain_mut(|task| task.as_mut().poll(context).is_pending());
            let mut in_flight = self.in_flight.borrow_mut();
            let next = (0..in_flight.len()).min_by_key(|index| in_flight[*index].0);
            match (next, self.wake_at.take()) {
                (Some(next), wake_at) if wake_at.is_none_or(|time| time > in_flight[next].0) => {
                    let (time, land) = in_flight.swap_remove(next);
                    self.clock.set(time);
                    land(&mut self.state.borrow_mut(), time);
                }
                (_, Some(time)) => self.clock.set(time),
                (_, None) => return assert!(tasks.is_empty(), "a task waits for nothing"),
            }
        }
    }
}
