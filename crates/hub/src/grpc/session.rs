//! Carries one agent's session over gRPC. `outrigger_hub_core` decides what is sent, and when.

use std::{pin::pin, sync::Arc};

use outrigger_hub_core::{HubView, Received, ReportReceiver, WorkSender};
use outrigger_model::session::{HubMessage, Intent, Subscription, Work};
use outrigger_model::{ClusterName, timers::STREAM_IDLE};
use outrigger_wire::agent::{AttendRequest, AttendResponse};
use tokio::{
    sync::{mpsc, watch},
    time::{sleep, timeout},
};
use tonic::{Status, Streaming};

use super::{agent_caller::AgentCaller, invalid};
use crate::hub::Hub;

/// Boxed, since a channel makes room for 32 at a time.
pub type Outgoing = mpsc::Sender<Box<Result<AttendResponse, Status>>>;

pub async fn next(incoming: &mut Streaming<AttendRequest>) -> Result<AttendRequest, Status> {
    let request = timeout(STREAM_IDLE, incoming.message()).await;
    let request = request.map_err(|_| Status::deadline_exceeded("the agent went silent"))??;
    request.ok_or_else(|| Status::cancelled("the agent closed the stream"))
}

pub async fn receive_reports(
    hub: &Hub,
    cluster: &ClusterName,
    mut incoming: Streaming<AttendRequest>,
    subscription: &watch::Sender<Subscription>,
) -> Result<(), Status> {
    let mut receiver = ReportReceiver::default();
    loop {
        let message = next(&mut incoming).await?.try_into().map_err(invalid)?;
        let received = receiver.receive(message).map_err(invalid)?;
        if let Some(report) = receiver.report() {
            hub.liveness().hear_agent(cluster, report, hub.now());
        }
        match received {
            Received::Nothing => {}
            Received::Planning => hub.sessions.planner_wakeup.notify_one(),
            Received::Subscription(latest) => drop(subscription.send_replace(latest)),
        }
    }
}

pub async fn send_work(
    hub: &Hub,
    agent: &AgentCaller,
    mut subscription: watch::Receiver<Subscription>,
    outgoing: &Outgoing,
) -> Result<(), Status> {
    let notifier = hub.sessions.notifier(&agent.cluster);
    let mut sender = WorkSender::new(agent.cluster.clone(), *subscription.borrow());
    loop {
        // Made before the poll, so that no change falls in between.
        let work_changed = pin!(notifier.notified());
        sender.subscribe(*subscription.borrow_and_update());
        if let Some(message) = poll(hub, agent, &mut sender)? {
            let taken = outgoing.send_timeout(Box::new(Ok((&message).into())), STREAM_IDLE).await;
            taken.map_err(|_| Status::cancelled("the agent is not reading"))?;
        }
        tokio::select! {
            biased;
            () = sleep(sender.heartbeat_due().since(hub.now())) => {}
            () = work_changed, if !sender.is_standing_by() => {}
            Ok(()) = subscription.changed() => {}
        }
    }
}

fn poll(hub: &Hub, agent: &AgentCaller, sender: &mut WorkSender) -> Result<Option<HubMessage>, Status> {
    let fleet = hub.view();
    agent.check(&fleet)?;
    let work = hub.sessions.work.borrow().clone();
    let view = HubView { fleet: &fleet, work: &work, is_leading: hub.is_leading() };
    let mut message = sender.poll(view, hub.now());
    if let Some(work) = message.as_mut().and_then(|message| message.content.work_mut()) {
        add_lease_keys(hub, &agent.cluster, work);
    }
    Ok(message)
}

/// The keys derive from the seal key, which the planner and the core never see.
fn add_lease_keys(hub: &Hub, cluster: &ClusterName, work: &mut Work) {
    for assignment in &mut work.assignments {
        if !matches!(&assignment.intent, Intent::Run { copy, .. } if copy.shape.writer_role.is_some()) {
            continue;
        }
        let key = hub.seal().lease_key(&assignment.app.to_string(), cluster);
        if let Intent::Run { copy, .. } = &mut Arc::make_mut(assignment).intent {
            copy.lease_key = Some(key);
        }
    }
}
