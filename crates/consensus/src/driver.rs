//! The raft thread: gives a replica its clock, its inbox and its transport.

use std::error::Error;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::thread::{Builder, JoinHandle};
use std::time::{Duration, Instant};

use tokio::sync::watch;

use crate::inbox::{Batch, Inbox, Reply, Taken};
use crate::{Answer, Effects, NodeError, Outgoing, RaftNode, Seed, StateMachine, Status, Transport};

/// How long the inbox must be quiet before the commit index gets a sync of its own. Without the pause,
/// a proposal that follows another would wait for that sync instead of sharing it.
const QUIET: Duration = Duration::from_millis(5);

/// Half of the silence after which a follower stands for election, on the default timers.
const LATE_TICKS: u32 = 5;

pub struct Driver<Machine: StateMachine, T> {
    pub replica: RaftNode<Machine, Reply<Machine::Output>>,
    pub outlet: Outlet<T>,
    pub tick: Duration,
    pub confirmed_read: watch::Sender<u64>,
    pub seed: watch::Sender<Seed>,
    pub ticked_at: watch::Sender<Instant>,
}

pub struct Outlet<T> {
    pub transport: T,
    pub status: watch::Sender<Status>,
}

impl<Machine: StateMachine, T: Transport> Driver<Machine, T> {
    /// Runs until the inbox closes or something fails, and releases the disk before it returns.
    pub fn run(mut self, inbox: &Inbox<Machine::Output>) -> Result<(), String> {
        let outcome = match catch_unwind(AssertUnwindSafe(|| self.serve(inbox))) {
            Ok(outcome) => outcome.map_err(|error| with_causes(&error)),
            Err(panic) => {
                let cause = panic.downcast_ref::<String>().map(String::as_str);
                let cause = cause.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no cause given");
                Err(format!("raft stopped on an internal error ({cause}); restart this hub and report it"))
            }
        };
        inbox.close();
        self.outlet.status.send_modify(|status| {
            (status.leader, status.leading, status.caught_up) = (None, false, false);
        });
        outcome
    }

    fn serve(&mut self, inbox: &Inbox<Machine::Output>) -> Result<(), NodeError> {
        let mut next_tick = Instant::now() + self.tick;
        let mut encoding = None;
        loop {
            let until_tick = next_tick.saturating_duration_since(Instant::now());
            let patience = if self.replica.has_unsaved_commit() { until_tick.min(QUIET) } else { until_tick };
            let mut save_commit = false;
            match inbox.take(patience) {
                Taken::Batch(batch) => self.feed(batch)?,
                Taken::Nothing => save_commit = true,
                Taken::Closed => return self.replica.save_commit(),
            }
            if let Some(following) = tick_after(next_tick, Instant::now(), self.tick) {
                let late = next_tick.elapsed();
                if late > self.tick * LATE_TICKS {
                    tracing::warn!(
                        ?late,
                        "raft stood still, which can cause an election; give this hub more CPU or a faster disk"
                    );
                }
                next_tick = following;
                self.replica.tick();
                self.ticked_at.send_replace(Instant::now());
                // The inbox may never be quiet.
                save_commit = true;
            }
            let ended = encoding.take_if(|thread| JoinHandle::is_finished(thread));
            let finished = ended.map(|thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic)));
            self.replica.process(finished, &mut self.outlet)?;
            if let Some(compaction) = self.replica.take_compaction() {
                let thread = Builder::new().name("snapshot".to_owned()).spawn(|| compaction.run());
                encoding = Some(thread.map_err(NodeError::Thread)?);
            }
            if let Some(number) = self.replica.confirmed_read() {
                self.confirmed_read.send_if_modified(|shown| std::mem::replace(shown, number) != number);
            }
            if self.seed.borrow().index() != self.replica.status().snapshot_index {
                self.seed.send_replace(self.replica.seed());
            }
            if save_commit {
                self.replica.save_commit()?;
            }
        }
    }

    fn feed(&mut self, batch: Batch<Machine::Output>) -> Result<(), NodeError> {
        for peer in batch.unreachable {
            self.replica.report_unreachable(peer);
        }
        for (peer, delivered) in batch.snapshots {
            self.replica.report_snapshot(peer, delivered);
        }
        for message in batch.messages.items {
            self.replica.step(message)?;
        }
        let awaited = batch.proposals.items.into_iter().filter(|(_, reply)| !reply.is_closed());
        self.replica.propose(awaited, &mut self.outlet);
        if let Some(number) = batch.read {
            self.replica.begin_read(number);
        }
        if let Some(to) = batch.transfer_to {
            self.replica.transfer_leader(to);
        }
        Ok(())
    }
}

impl<T: Transport, Output> Effects<Reply<Output>, Output> for Outlet<T> {
    fn send(&mut self, message: Outgoing) -> bool {
        self.transport.send(message)
    }

    fn answer(&mut self, reply: Reply<Output>, answer: Answer<Output>) {
        // The proposer may have stopped waiting.
        drop(reply.send(answer));
    }

    fn show(&mut self, status: Status) {
        self.status.send_if_modified(|shown| {
            if shown.leader != status.leader {
                match status.leader {
                    Some(leader) => tracing::info!(term = status.term, leader, "raft has a leader"),
                    None => tracing::info!(term = status.term, "raft has no leader"),
                }
            }
            let changed = *shown != status;
            *shown = status;
            changed
        });
    }
}

/// If the tick that is `due` has come, when the next one is. Missed ticks are skipped: a process that
/// was frozen heard nothing because it was not listening, and must not take that for a dead leader.
fn tick_after(due: Instant, now: Instant, period: Duration) -> Option<Instant> {
    let late = now.checked_duration_since(due)?;
    Some(if late < period { due + period } else { now + period })
}

fn with_causes(error: &dyn Error) -> String {
    match error.source() {
        Some(cause) => format!("{error}: {}", with_causes(cause)),
        None => error.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_keep_their_pace_and_are_never_made_up_for() {
        let start = Instant::now();
        let at = |millis| start + Duration::from_millis(millis);
        let cases = [
            ("early", 99, None),
            ("on time", 100, Some(200)),
            ("a little late", 130, Some(200)),
            ("thawed a minute later", 60_000, Some(60_100)),
        ];
        for (name, now, expected) in cases {
            assert_eq!(tick_after(at(100), at(now), Duration::from_millis(100)), expected.map(at), "{name}");
        }
    }
}
