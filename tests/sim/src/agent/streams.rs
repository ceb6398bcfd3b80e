//! The connections that carry an agent's sessions. What goes over them is the shipped code's to decide.

use outrigger_agent_core::{
    Finding, ReportSender, Silence, Step, Watchdog, WorkReceiver, heartbeat_of, update_report,
};
use outrigger_model::session::{AgentMessage, HubContent, HubMessage, Subscription, Work};
use outrigger_model::{Fleet, LastKnownState, Moment};
use outrigger_planner::work_by_cluster;

use super::{Agent, AgentInput, TICK};
use crate::{
    counts::Count,
    env::{Env, Input},
    hub::{FromAgent, HubInput},
    layout::Node,
};

#[derive(Default)]
pub struct Stream {
    connection: Option<Connection>,
    watchdog: Watchdog,
    dials_at: Moment,
}

struct Connection {
    id: u64,
    /// Of the hub's process.
    run: u32,
    sent: u64,
    received: u64,
    reports: ReportSender,
    work: WorkReceiver,
}

impl Agent {
    /// Returns whether the message is the next on an open stream.
    pub(super) fn is_next(&mut self, hub: usize, id: u64, sequence: u64) -> bool {
        let Some(connection) = &mut self.streams[hub].connection else { return false };
        let is_next = connection.id == id && connection.received + 1 == sequence;
        connection.received += u64::from(is_next);
        is_next
    }

    /// `fleet` is the state that any work in the message was made from.
    pub(super) fn hear_hub(
        &mut self,
        hub: usize,
        message: HubMessage,
        fleet: &Fleet,
        now: Moment,
        env: &mut Env,
    ) {
        let stream = &mut self.streams[hub];
        let Some(connection) = &mut stream.connection else { return };
        let heartbeat = heartbeat_of(&message);
        stream.watchdog.hear(heartbeat, now);
        connection.reports.hear_hub(heartbeat, now);
        let is_asked = matches!(message.content, HubContent::AskLastKnownState { .. });
        if matches!(message.content, HubContent::Delta(_)) {
            env.counts.note(Count::WorkDelta);
        }
        let work = connection.work.receive(message.content, self.work.as_deref());
        if self.pool.hear(env.truth.layout.hubs[hub].as_str(), message.status, now) {
            self.report_regions();
        }
        if let Some(work) = work.expect("an agent refused a hub's work") {
            let whole = work_by_cluster(fleet).remove(&env.truth.layout.clusters[self.at]);
            let meant = whole.map(|whole| Work { epoch: fleet.epoch, ..whole });
            assert_eq!(Some(&work), meant.as_ref(), "the deltas do not add up to the hub's work");
            self.offer(work, now, env);
        }
        if is_asked {
            let told = self.work.as_deref().and_then(LastKnownState::of);
            let state = told.unwrap_or_else(|| env.truth.clusters[self.at].last_known_state.clone());
            send(env, self.at, hub, (0, 0), FromAgent::LastKnownState(state));
        }
    }

    pub(super) fn report_regions(&mut self) {
        let contacts = self.work.iter().flat_map(|work| &work.hubs);
        let reached = contacts.filter(|hub| self.pool.is_connected(hub.name.as_str()));
        update_report(
            &mut self.report,
            Finding::ReachedRegions(reached.map(|hub| hub.region.clone()).collect()),
        );
    }

    pub(super) fn keep_connections(&mut self, now: Moment, env: &mut Env) {
        for hub in 0..self.streams.len() {
            let stream = &self.streams[hub];
            match stream.connection {
                Some(_) if now >= stream.watchdog.deadline() => self.time_out(hub, now, env),
                None if now >= stream.dials_at => self.dial(hub, now, env),
                _ => {}
            }
        }
    }

    fn time_out(&mut self, hub: usize, now: Moment, env: &mut Env) {
        // A connection to a hub that has died or restarted is reset, which spares the wait.
        let stream = &mut self.streams[hub];
        let process = env.truth.process(Node::Hub(hub));
        let is_reset =
            stream.connection.as_ref().is_some_and(|open| !process.is_alive || process.run != open.run);
        if is_reset || stream.watchdog.expire(now) == Silence::HangUp {
            return self.hang_up(hub, now, env);
        }
        env.counts.note(Count::LateHub);
        self.pool.lose(env.truth.layout.hubs[hub].as_str());
        self.report_regions();
    }

    fn hang_up(&mut self, hub: usize, now: Moment, env: &mut Env) {
        let stream = &mut self.streams[hub];
        stream.connection = None;
        stream.dials_at = now + stream.watchdog.pause_after_failure(env.random.within(0..100) as f64 / 100.0);
        self.pool.lose(env.truth.layout.hubs[hub].as_str());
        self.report_regions();
    }

    fn dial(&mut self, hub: usize, now: Moment, env: &mut Env) {
        let process = env.truth.process(Node::Hub(hub));
        if !process.is_alive {
            return self.hang_up(hub, now, env);
        }
        let run = process.run;
        let stand_by = self.pool.treatment(env.truth.layout.hubs[hub].as_str()).stands_by;
        let id = env.random.any();
        let reports = ReportSender::new(stand_by, now);
        let stream = &mut self.streams[hub];
        stream.connection =
            Some(Connection { id, run, sent: 0, received: 0, reports, work: WorkReceiver::default() });
        stream.watchdog.dial(now);
        let obeyed = self.gate.highest(self.work.as_deref());
        send(env, self.at, hub, (id, 0), FromAgent::Hello(Subscription { obeyed, stand_by }));
    }

    pub(super) fn send_reports(&mut self, now: Moment, env: &mut Env) {
        let obeyed = self.gate.highest(self.work.as_deref());
        let mut next_due = now + TICK;
        for (hub, stream) in self.streams.iter_mut().enumerate() {
            let Some(connection) = &mut stream.connection else { continue };
            let treatment = self.pool.treatment(env.truth.layout.hubs[hub].as_str());
            loop {
                let message = match connection.reports.poll(&self.report, treatment, obeyed, now) {
                    Step::Send(message) => message,
                    Step::Wait { until, .. } => {
                        next_due = next_due.min(until);
                        break;
                    }
                };
                match message {
                    AgentMessage::Delta(_) => env.counts.note(Count::ReportDelta),
                    AgentMessage::Subscribe(_) => env.counts.note(Count::UpstreamSwitch),
                    AgentMessage::Report(_) | AgentMessage::Heartbeat => {}
                }
                connection.sent += 1;
                send(env, self.at, hub, (connection.id, connection.sent), FromAgent::Message(message));
            }
        }
        if next_due < now + TICK && !(now < self.sends_at && self.sends_at <= next_due) {
            self.sends_at = next_due;
            env.deliver(
                env.now + self.clock.sleep(next_due.since(now)).max(1),
                Input::Agent(self.at, AgentInput::Send),
            );
        }
    }
}

fn send(env: &mut Env, cluster: usize, hub: usize, (stream, sequence): (u64, u64), message: FromAgent) {
    env.send(Node::Agent(cluster), Input::Hub(hub, HubInput::Agent { cluster, stream, sequence, message }));
}
