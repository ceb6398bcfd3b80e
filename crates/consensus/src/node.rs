//! The handle through which async code uses the raft thread.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};
use std::time::Instant;

use tokio::sync::{oneshot, watch};

use crate::driver::{Driver, Outlet};
use crate::inbox::Inbox;
use crate::{
    Answer, Config, Disk, Incoming, NodeError, ProposeError, RaftNode, ReceiveError, Seed, StateMachine,
    Status, Transport,
};

/// Dropping the last clone stops the thread.
pub struct Node<Output>(Arc<Shared<Output>>);

struct Shared<Output> {
    id: u64,
    inbox: Arc<Inbox<Output>>,
    status: watch::Receiver<Status>,
    reads: AtomicU64,
    confirmed_read: watch::Receiver<u64>,
    seed: watch::Receiver<Seed>,
    ticked_at: watch::Receiver<Instant>,
    /// Set when the thread has ended and released the disk.
    end: watch::Receiver<Option<Result<(), String>>>,
}

impl<Output: Send + 'static> Node<Output> {
    /// Blocks until all that the disk knows to be committed is applied and published. The only voter of
    /// its group is leading by then.
    pub fn start(
        disk: Disk,
        config: Config,
        machine: impl StateMachine<Output = Output>,
        transport: impl Transport,
    ) -> Result<Self, NodeError> {
        let (id, tick) = (disk.node_id(), config.tick);
        if tick.is_zero() {
            return Err(NodeError::Config("the tick must be longer than zero".to_owned()));
        }
        let (status_sender, status) = watch::channel(Status::default());
        let mut outlet = Outlet { transport, status: status_sender };
        let mut replica = RaftNode::new(disk, config, machine, rand::random())?;
        replica.process(None, &mut outlet)?;

        let inbox = Arc::new(Inbox::new());
        let (end_sender, end) = watch::channel(None);
        let (read_sender, confirmed_read) = watch::channel(0);
        let (seed_sender, seed) = watch::channel(replica.seed());
        let (tick_sender, ticked_at) = watch::channel(Instant::now());
        let node = Self(Arc::new(Shared {
            id,
            inbox: inbox.clone(),
            status,
            reads: AtomicU64::new(1),
            confirmed_read,
            seed,
            ticked_at,
            end,
        }));
        let driver = Driver {
            replica,
            outlet,
            tick,
            confirmed_read: read_sender,
            seed: seed_sender,
            ticked_at: tick_sender,
        };
        std::thread::Builder::new()
            .name("raft".to_owned())
            .spawn(move || end_sender.send_replace(Some(driver.run(&inbox))))
            .map_err(NodeError::Thread)?;
        Ok(node)
    }

    /// Commits and applies a command, which must not be empty, if this node leads. The caller sets the
    /// deadline; a command that it stops waiting for may still commit.
    pub async fn propose(&self, command: Vec<u8>) -> Answer<Output> {
        let (reply, answer) = oneshot::channel();
        let bytes = command.len();
        match self.0.inbox.put(|batch| batch.proposals.offer((command, reply), bytes)) {
            None => Err(ProposeError::Stopped),
            Some(false) => Err(ProposeError::Busy),
            // If the thread ends without answering, the command may be in a log already.
            Some(true) => answer.await.unwrap_or(Err(ProposeError::Unknown)),
        }
    }

    /// Returns true once the published state holds all that was committed before this call, and writes nothing.
    /// Only a leader with a quorum gets there, so the caller sets a deadline.
    pub async fn read(&self) -> bool {
        let number = self.0.reads.fetch_add(1, Ordering::SeqCst);
        self.0.inbox.put(|batch| batch.read = batch.read.max(Some(number)));
        self.0.confirmed_read.clone().wait_for(|confirmed| *confirmed >= number).await.is_ok()
    }

    /// Takes a message from a peer that the caller has authenticated. It is dropped if the queue is
    /// full, as raft sends again.
    pub fn receive(&self, from: u64, bytes: &[u8]) -> Result<(), ReceiveError> {
        let message = Incoming::decode(from, self.0.id, bytes)?;
        self.0.inbox.put(|batch| batch.messages.offer(message, bytes.len()));
        Ok(())
    }

    pub fn report_unreachable(&self, peer: u64) {
        self.0.inbox.put(|batch| batch.unreachable.insert(peer));
    }

    pub fn report_snapshot(&self, peer: u64, delivered: bool) {
        self.0.inbox.put(|batch| batch.snapshots.insert(peer, delivered));
    }

    /// Asks the leader, from any node, to hand over to `to`. The request can be lost: watch the status.
    pub fn transfer_leader(&self, to: u64) {
        self.0.inbox.put(|batch| batch.transfer_to = Some(to));
    }

    pub fn seed(&self) -> Seed {
        self.0.seed.borrow().clone()
    }

    pub fn status(&self) -> watch::Receiver<Status> {
        self.0.status.clone()
    }

    /// When the raft thread was last seen at work.
    pub fn ticked_at(&self) -> Instant {
        *self.0.ticked_at.borrow()
    }

    pub fn is_leading(&self) -> bool {
        self.0.status.borrow().leading
    }

    /// Resolves, with the reason, if the thread stops on an error; never after a clean shutdown.
    pub async fn failed(&self) -> String {
        match self.ended().await {
            Ok(()) => std::future::pending().await,
            Err(reason) => reason,
        }
    }

    /// Stops the thread and waits until the data folder is free.
    pub async fn shutdown(&self) {
        self.0.inbox.close();
        if let Err(reason) = self.ended().await {
            tracing::debug!(reason, "raft had failed before the shutdown ended");
        }
    }

    async fn ended(&self) -> Result<(), String> {
        let mut end = self.0.end.clone();
        let outcome = end.wait_for(Option::is_some).await.ok().and_then(|outcome| outcome.clone());
        outcome.unwrap_or_else(|| Err("the raft thread ended unexpectedly; restart this hub".to_owned()))
    }
}

impl<Output> Clone for Node<Output> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<Output> Drop for Shared<Output> {
    fn drop(&mut self) {
        self.inbox.close();
    }
}
