//! Who may make each call. One that has no rule here is refused to all.

use std::sync::Arc;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use outrigger_model::AppId;
use outrigger_model::access::{AccessChange, Rights, UserRole};
use outrigger_state::AdminChange;
use outrigger_wire::{Caller, Identity};
use tonic::{Request, Status};

use super::{agent_caller::AgentCaller, caller, identity, parse};
use crate::{hub::Hub, limits::CALLS_A_SECOND};

#[derive(Debug, Clone, Copy)]
enum Rule {
    /// The token is the proof.
    Anyone,
    /// Whoever has a certificate and has not been shut out.
    Fleet,
    Hubs,
    /// Also a hub that is not in the group: this one may be behind, or the answer tells it that it was removed.
    AnyHub,
    Agents,
    Replicas,
    HubsOrOperators,
    /// Users with that role over the whole fleet.
    Whole(UserRole),
    /// Also those who have it in some namespaces only. The handler keeps to those.
    Namespaced(UserRole),
}

fn rule(path: &str) -> Option<Rule> {
    use UserRole::{Admin, Operator, Viewer};
    Some(match path.strip_prefix('/')?.split_once('/')? {
        ("outrigger.admin.v1.AdminService", method) => match method {
            "GetStatus" | "ListEvents" | "WatchEvents" | "ListHubs" | "DescribeHub" | "ListClusters"
            | "ListApps" | "GetApp" | "ListBackups" | "ListOrders" | "ExplainApp" | "WhatIf" => {
                Rule::Namespaced(Viewer)
            }
            "GetDns" | "DiffResource" => Rule::Whole(Viewer),
            // A diff would confirm a guess at a Secret.
            "DiffApp" | "FailoverApp" | "FailbackApp" | "DrillApp" | "RollbackApp" | "RetryRollout"
            | "ForgetApp" | "FenceApp" | "OverrideHook" | "BackUpApp" | "RestoreApp" | "Freeze"
            | "Unfreeze" | "CancelOrder" | "SuspendApp" | "ScaleApp" | "ExportResources" | "ReleaseDns" => {
                Rule::Namespaced(Operator)
            }
            "CordonClusters" | "DrainClusters" | "UncordonClusters" | "TransferLeader" | "ExcuseHub"
            | "ExcuseDns" => Rule::Whole(Operator),
            "Bootstrap" | "AddHub" | "UpdateHub" | "RemoveHub" | "BackUpHub" | "RestoreHub"
            | "ResumeHubs" | "FinishUpgrade" | "PromoteSource" | "CreateToken" | "ForgetClusters"
            | "RevokeCluster" | "AddDnsReplica" | "RemoveDnsReplica" | "ListUsers" | "AddUser"
            | "RemoveUser" | "BeginCaRotation" | "FinishCaRotation" | "StoreSealKey" | "ReplaceKeys" => {
                Rule::Whole(Admin)
            }
            _ => return None,
        },
        ("outrigger.agent.v1.JoinService", "Join") => Rule::Anyone,
        ("outrigger.agent.v1.RenewalService", "Renew") => Rule::Fleet,
        (
            "outrigger.agent.v1.AgentService",
            "Attend" | "FetchRevision" | "RenewLease" | "Testify" | "UploadLastKnownState",
        ) => Rule::Agents,
        ("outrigger.dns.v1.FeedService", "Follow") => Rule::Replicas,
        ("outrigger.dns.v1.PinService", "ExchangePins") => Rule::HubsOrOperators,
        ("outrigger.peer.v1.PeerService", "Raft" | "Propose" | "ReadIndex" | "Seed") => Rule::Hubs,
        ("outrigger.peer.v1.PeerService", "Relay" | "Introduce") => Rule::AnyHub,
        (
            "grpc.health.v1.Health"
            | "grpc.reflection.v1.ServerReflection"
            | "grpc.reflection.v1alpha.ServerReflection",
            _,
        ) => Rule::Fleet,
        _ => return None,
    })
}

/// An interceptor is not shown the path.
pub fn find_rule<Body>(mut request: http::Request<Body>) -> http::Request<Body> {
    let found = rule(request.uri().path());
    request.extensions_mut().insert(found);
    request
}

pub fn guard(hub: Arc<Hub>) -> impl Fn(Request<()>) -> Result<Request<()>, Status> + Clone {
    move |mut request| {
        let rule = request.extensions().get::<Option<Rule>>().copied().flatten();
        let rule =
            rule.ok_or_else(|| Status::unimplemented("this hub has no such call; is its release older?"))?;
        if matches!(rule, Rule::Anyone) {
            return Ok(request);
        }
        let (identity, caller) = (identity(&request)?, caller(&request));
        let rights = match identity {
            Identity::Admin(_) | Identity::User(_) => Some(rights_of(&hub, &caller)?),
            _ => None,
        };
        let is_admitted = match (rule, &identity, &rights) {
            (Rule::Fleet, ..)
            | (Rule::AnyHub | Rule::Hubs | Rule::HubsOrOperators, Identity::Hub(_), _)
            | (Rule::Agents, Identity::Agent(_), _)
            | (Rule::Replicas, Identity::Replica(_), _) => true,
            (Rule::HubsOrOperators, _, Some(rights)) => rights.reach(UserRole::Operator),
            (Rule::Whole(role), _, Some(rights)) => rights.reach(role),
            (Rule::Namespaced(role), _, Some(rights)) => rights.role >= role,
            _ => false,
        };
        if !is_admitted {
            return Err(refusal(rule, &identity, rights.as_ref()));
        }
        if !matches!(rule, Rule::AnyHub) {
            check_on_record(&hub, &caller)?;
        }
        if let Some(rights) = rights {
            if !rights.covers_fleet() && !hub.limits.admits_call(&identity.to_string(), hub.now()) {
                return Err(Status::unavailable(format!(
                    "{identity} is making over {CALLS_A_SECOND} calls a second; slow down"
                )));
            }
            record_new_admin(&hub, &caller);
            request.extensions_mut().insert(rights);
        }
        Ok(request)
    }
}

/// A certificate counts only while the fleet has its holder on record. A stream asks again for each message.
pub fn check_on_record(hub: &Hub, caller: &Caller) -> Result<(), Status> {
    let fleet = hub.view();
    match &caller.identity {
        Some(Identity::Hub(name)) => {
            let roster = hub.raft.roster.borrow();
            // An empty hub knows of no others. It takes only its first snapshot from them.
            match roster.hubs.is_empty() || roster.hubs.contains_key(name) {
                true => Ok(()),
                false => Err(Status::permission_denied(format!("hub {name} is not in this raft group"))),
            }
        }
        Some(Identity::Agent(_)) => {
            hub.group()?;
            AgentCaller::from_caller(caller)?.check(&fleet).map(drop)
        }
        Some(Identity::Replica(name)) => {
            hub.group()?;
            match fleet.dns.replicas.get(name).is_some_and(|it| caller.has_key(&it.key_fingerprint)) {
                true => Ok(()),
                false => Err(Status::permission_denied(
                    "this replica was removed or replaced; run `outrigger dns add` again",
                )),
            }
        }
        _ => rights_of(hub, caller).map(drop),
    }
}

/// The CA's key makes an admin with no call to a hub, so the first call is what shows that admin in lists and events.
fn record_new_admin(hub: &Hub, caller: &Caller) {
    let Caller { identity: Some(admin @ Identity::Admin(name)), key_fingerprint: Some(key) } = caller else {
        return;
    };
    if hub.view().security.access.admits_new_admin(name) {
        let change = AccessChange::RecordAdmin { name: name.clone(), key_fingerprint: key.clone() };
        hub.record(admin, AdminChange::Access(change).into());
    }
}

fn refusal(rule: Rule, identity: &Identity, rights: Option<&Rights>) -> Status {
    let whom = match rule {
        Rule::Anyone | Rule::Fleet => "those that the fleet has on record".to_owned(),
        Rule::Hubs | Rule::AnyHub => "hubs".to_owned(),
        Rule::Agents => "agents".to_owned(),
        Rule::Replicas => "DNS replicas".to_owned(),
        Rule::HubsOrOperators => "operators of the whole fleet".to_owned(),
        Rule::Whole(role) => format!("{}s of the whole fleet", role.as_str()),
        Rule::Namespaced(role) => format!("{}s", role.as_str()),
    };
    let has = rights.map(|rights| format!(", {rights}")).unwrap_or_default();
    Status::permission_denied(format!(
        "this call is for {whom}, and the certificate is that of {identity}{has}"
    ))
}

/// As of now, so a stream asks again for each message.
pub fn rights_of(hub: &Hub, caller: &Caller) -> Result<Rights, Status> {
    let fleet = hub.view();
    if fleet.sole_user().is_some_and(|key| !caller.has_key(key)) {
        return Err(Status::unavailable(
            "the hubs were restored, and hear only whoever did that until every agent has reported or they run `outrigger hub resume`",
        ));
    }
    caller.rights(&fleet.security.access).ok_or_else(|| match hub.is_current() {
        true => Status::permission_denied(
            "this user was removed or replaced; an admin can run `outrigger user add`",
        ),
        false => Status::unavailable("it has no record of this user, and may be behind"),
    })
}

/// For what would let an admin outlast their removal.
pub fn check_bundle(hub: &Hub, offered: &str, proof: &[u8]) -> Result<(), Status> {
    verify_slices_are_equal(proof, &hub.seal().proof(offered))
        .map_err(|_| Status::invalid_argument("the recovery bundle is not this fleet's, or not its newest"))
}

pub fn rights<T>(request: &Request<T>) -> Result<Rights, Status> {
    request.extensions().get().cloned().ok_or_else(|| Status::permission_denied("this call is for users"))
}

/// With `None`, of what all apps share.
pub fn check_reach(rights: &Rights, app: Option<&AppId>) -> Result<(), Status> {
    match app.map_or(rights.covers_fleet(), |app| rights.covers(app)) {
        true => Ok(()),
        false => {
            let what = app.map_or("the whole fleet".to_owned(), AppId::to_string);
            Err(Status::permission_denied(format!("this user is {rights}, which does not cover {what}")))
        }
    }
}

/// The user who is calling, if their rights cover that app. No app means all.
pub fn user_over<T>(request: &Request<T>, app: impl Fn(&T) -> &String) -> Result<Identity, Status> {
    let (rights, app) = (rights(request)?, app(request.get_ref()));
    if !rights.covers_fleet() {
        check_reach(&rights, (!app.is_empty()).then(|| parse(app)).transpose()?.as_ref())?;
    }
    identity(request)
}
