//! The connections that carry a hub's sessions. What goes over them is the shipped code's to decide.

use outrigger_hub_core::{HubView, Received, ReportReceiver, WorkSender};
use outrigger_model::session::{AgentMessage, Subscription};
use outrigger_model::{LastKnownState, Moment, WallTime, timers::STREAM_IDLE};
use outrigger_state::{AdminChange, Command};

use super::Hub;
use crate::{
    agent::AgentInput,
    env::{Env, Input},
    layout::Node,
};

#[derive(Clone)]
pub enum FromAgent {
    Hello(Subscription),
    Message(AgentMessage),
    LastKnownState(LastKnownState),
}

pub struct Connection {
    stream: u64,
    received: u64,
    sent: u64,
    heard_at: Moment,
    reports: ReportReceiver,
    work: WorkSender,
}

impl Hub {
    pub(super) fn hear_agent(
        &mut self,
        cluster: usize,
        stream: u64,
        sequence: u64,
        message: FromAgent,
        env: &mut Env,
    ) {
        let now = self.clock.read(env.now);
        let name = &env.truth.layout.clusters[cluster];
        let slot = &mut self.connections[cluster];
        let message = match message {
            FromAgent::Hello(subscription) => {
                let work = WorkSender::new(name.clone(), subscription);
                let reports = ReportReceiver::default();
                *slot = Some(Connection { stream, received: 0, sent: 0, heard_at: now, reports, work });
                return self.send_work(cluster, now, env);
            }
            FromAgent::LastKnownState(state) => {
                let actor = format!("agent {name}");
                let change = AdminChange::LastKnownState(name.clone(), state).into();
                return self
                    .commit(&Command { time: WallTime(env.now), actor, request_id: None, change }, env);
            }
            FromAgent::Message(message) => message,
        };
        // A connection that has lost a message is broken.
        slot.take_if(|connection| connection.stream == stream && connection.received + 1 != sequence);
        let Some(connection) = slot.as_mut().filter(|connection| connection.stream == stream) else { return };
        connection.received = sequence;
        connection.heard_at = now;
        let received = connection.reports.receive(message).expect("a hub refused a well-meant report");
        if let Some(report) = connection.reports.report() {
            self.liveness.hear_agent(name, report, now);
        }
        match received {
            Received::Nothing => {}
            Received::Planning => self.planner.lead.scheduler.trigger(),
            Received::Subscription(subscription) => {
                connection.work.subscribe(subscription);
                self.send_work(cluster, now, env);
            }
        }
    }

    pub(super) fn send_all_work(&mut self, env: &mut Env) {
        let now = self.clock.read(env.now);
        (0..self.connections.len()).for_each(|cluster| self.send_work(cluster, now, env));
    }

    fn send_work(&mut self, cluster: usize, now: Moment, env: &mut Env) {
        let slot = &mut self.connections[cluster];
        let is_unknown = !self.fleet.agents.contains_key(&env.truth.layout.clusters[cluster]);
        slot.take_if(|connection| is_unknown || now >= connection.heard_at + STREAM_IDLE);
        let Some(connection) = slot else { return };

        let view = HubView { fleet: &self.fleet, work: &self.work, is_leading: self.status.leading };
        let Some(message) = connection.work.poll(view, now) else { return };
        connection.sent += 1;
        let input = AgentInput::Hub {
            hub: self.at,
            stream: connection.stream,
            sequence: connection.sent,
            message,
            fleet: self.work.fleet.clone(),
        };
        env.send(Node::Hub(self.at), Input::Agent(cluster, input));
    }
}
