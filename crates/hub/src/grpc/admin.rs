//! The admin API.

use std::{sync::Arc, time::Duration};

use outrigger_model::{AppId, ClusterName, HubName, Order, WallTime};
use outrigger_state::{Change, Rejection};
use outrigger_wire::{
    JoinToken,
    admin::{admin_service_server::AdminService, *},
};
use tonic::{Request, Response, Status};

use super::{Reply, identity, invalid, parse, views, views::View};
use crate::{
    commit::{COMMIT_DEADLINE, CommitError, command},
    founding,
    hub::Hub,
    seal::token_hash,
};

const MAX_REQUEST_ID_BYTES: usize = 128;
const DEFAULT_TOKEN_TTL: Duration = Duration::from_secs(3600);
const MAX_TOKEN_TTL: Duration = Duration::from_secs(7 * 24 * 3600);
/// Raft gives up on a handover after one election timeout, so it is asked again.
const TRANSFER_RETRY: Duration = Duration::from_millis(1500);

pub struct Admin(pub Arc<Hub>);

impl Admin {
    fn view(&self) -> Result<View, Status> {
        self.0.group()?;
        Ok(View::of(&self.0))
    }

    fn app(&self, id: &AppId) -> Result<App, Status> {
        let view = self.view()?;
        let app = view.fleet.apps.get(id).ok_or_else(|| no_such_app(&view, id))?;
        Ok(view.app(id, app))
    }
}

#[tonic::async_trait]
impl AdminService for Admin {
    async fn get_status(&self, _: Request<GetStatusRequest>) -> Reply<GetStatusResponse> {
        Ok(Response::new(self.view()?.status()))
    }

    async fn list_events(&self, request: Request<ListEventsRequest>) -> Reply<ListEventsResponse> {
        let ListEventsRequest { after, limit, app } = request.into_inner();
        let app: Option<AppId> = optional(&app)?;
        let fleet = self.view()?.fleet;
        let newest_first = fleet.events.iter().rev().take_while(|event| event.sequence > after);
        let wanted = newest_first.filter(|event| app.is_none() || event.note.app == app);
        let limit = if limit == 0 { usize::MAX } else { limit as usize };
        let mut events: Vec<_> = wanted.take(limit).map(|event| views::event(event)).collect();
        events.reverse();
        Ok(Response::new(ListEventsResponse { events }))
    }

    async fn list_hubs(&self, _: Request<ListHubsRequest>) -> Reply<ListHubsResponse> {
        Ok(Response::new(ListHubsResponse { hubs: self.view()?.hubs }))
    }

    async fn describe_hub(&self, _: Request<DescribeHubRequest>) -> Reply<DescribeHubResponse> {
        let hub = &self.0;
        Ok(Response::new(DescribeHubResponse {
            name: hub.identity.name.to_string(),
            region: hub.identity.region.to_string(),
            node_id: hub.node_id,
            founding: hub.group().ok().map(|group| founding::describe(&group.founding)),
            snapshot_index: hub.raft_status().snapshot_index,
        }))
    }

    async fn bootstrap(&self, request: Request<BootstrapRequest>) -> Reply<BootstrapResponse> {
        let first_state =
            founding::first_state(&request.into_inner().founding.unwrap_or_default()).map_err(invalid)?;
        let hub = self.0.clone();
        let outcome = tokio::task::spawn_blocking(move || hub.bootstrap(&first_state)).await;
        outcome
            .map_err(anyhow::Error::from)
            .flatten()
            .map_err(|error| Status::failed_precondition(format!("{error:#}")))?;
        Ok(Response::new(BootstrapResponse {}))
    }

    async fn transfer_leader(
        &self,
        request: Request<TransferLeaderRequest>,
    ) -> Reply<TransferLeaderResponse> {
        let name: HubName = parse(&request.get_ref().hub)?;
        let view = self.view()?;
        let target = (view.hubs.iter().find(|hub| hub.name == name.as_str()))
            .ok_or_else(|| Status::not_found(format!("there is no hub {name}; see `outrigger hub list`")))?;
        // The leader takes no writes during a handover, so one that cannot succeed is not begun.
        if !target.reachable {
            return Err(Status::unavailable(format!(
                "hub {name} is not reachable; see `outrigger hub list`"
            )));
        }
        let node = &self.0.group()?.node;
        let mut statuses = node.status();
        let handover = async {
            loop {
                node.transfer_leader(target.node_id);
                let leads =
                    statuses.wait_for(|status| status.leader == Some(target.node_id) && status.caught_up);
                if tokio::time::timeout(TRANSFER_RETRY, leads).await.is_ok_and(|leads| leads.is_ok()) {
                    return Response::new(TransferLeaderResponse {});
                }
            }
        };
        (tokio::time::timeout(COMMIT_DEADLINE, handover).await).map_err(|_| {
            Status::unavailable(format!("hub {name} did not take over; see `outrigger hub list`"))
        })
    }

    async fn list_clusters(&self, _: Request<ListClustersRequest>) -> Reply<ListClustersResponse> {
        Ok(Response::new(ListClustersResponse { clusters: self.view()?.clusters() }))
    }

    async fn create_token(&self, request: Request<CreateTokenRequest>) -> Reply<CreateTokenResponse> {
        let (hub, user) = (&self.0, identity(&request)?);
        let CreateTokenRequest { request_id, cluster, ttl } = request.into_inner();
        let request_id = scoped_request_id(&user, &request_id)?;
        let cluster: ClusterName = parse(&cluster)?;
        let ttl = (ttl.map_or(Ok(DEFAULT_TOKEN_TTL), Duration::try_from).ok())
            .filter(|ttl| !ttl.is_zero() && *ttl <= MAX_TOKEN_TTL)
            .ok_or_else(|| invalid("a token's ttl must be above zero, and seven days at most"))?;

        let secret = hub.seal.token_secret(&format!("{cluster} {request_id}"));
        let hash = token_hash(&secret);
        let expires = WallTime(outrigger_wire::wall_time().0.saturating_add(ttl.as_millis() as u64));
        let change = Change::IssueToken { hash: hash.clone(), cluster: cluster.clone(), expires };
        hub.commit(&command(user, Some(request_id), change)).await?;

        let fleet = hub.view();
        let issued = (fleet.tokens.get(&hash))
            .ok_or_else(|| Status::failed_precondition("this request_id was used before; send a new one"))?;
        let hubs = fleet.hubs.values().map(|hub| hub.address.clone()).collect();
        let token = JoinToken { cluster, secret, ca_pem: hub.identity.credentials.ca_pem.clone(), hubs };
        Ok(Response::new(CreateTokenResponse {
            token: token.to_string(),
            expire_time: Some(views::timestamp(issued.expires)),
        }))
    }

    async fn list_apps(&self, request: Request<ListAppsRequest>) -> Reply<ListAppsResponse> {
        Ok(Response::new(ListAppsResponse { apps: self.view()?.apps(&request.get_ref().namespace) }))
    }

    async fn get_app(&self, request: Request<GetAppRequest>) -> Reply<GetAppResponse> {
        Ok(Response::new(GetAppResponse { app: Some(self.app(&parse(&request.get_ref().app)?)?) }))
    }

    async fn failover_app(&self, request: Request<FailoverAppRequest>) -> Reply<FailoverAppResponse> {
        let user = identity(&request)?;
        let FailoverAppRequest { request_id, app, from, to } = request.into_inner();
        let scoped_id = scoped_request_id(&user, &request_id)?;
        let id: AppId = parse(&app)?;
        let order = Order { from: optional(&from)?, to: optional(&to)?, request_id, ..Order::default() };
        if order.from == order.to {
            return Err(invalid("name a cluster to move to, a different one to move from, or both"));
        }
        let view = self.view()?;
        if !outrigger_state::has_applied(&view.fleet, &scoped_id) {
            if !view.is_current {
                return Err(Status::unavailable(
                    "this hub is not in touch with a leader; see `outrigger hub list`",
                ));
            }
            let app = view.fleet.apps.get(&id).ok_or_else(|| no_such_app(&view, &id))?;
            outrigger_planner::check_order(&view.fleet, app, &order)
                .map_err(|reason| Status::failed_precondition(format!("cannot move {id}: {reason}")))?;
            self.0.commit(&command(user, Some(scoped_id), Change::Order { app: id.clone(), order })).await?;
        }
        Ok(Response::new(FailoverAppResponse { app: Some(self.app(&id)?) }))
    }
}

fn no_such_app(view: &View, id: &AppId) -> Status {
    match view.fleet.refusals.get(&outrigger_model::Subject::app(id)) {
        Some(cause) => Status::not_found(format!("{id} was not accepted: {cause}")),
        None => CommitError::Rejected(Rejection::NoSuchApp(id.clone())).into(),
    }
}

fn optional<Name: std::str::FromStr<Err = outrigger_model::InvalidName>>(
    text: &str,
) -> Result<Option<Name>, Status> {
    (!text.is_empty()).then(|| parse(text)).transpose()
}

/// One user's ids never collide with another's.
fn scoped_request_id(user: &outrigger_wire::Identity, request_id: &str) -> Result<String, Status> {
    if !(1..=MAX_REQUEST_ID_BYTES).contains(&request_id.len()) {
        return Err(invalid(format!("request_id must be unique text of 1 to {MAX_REQUEST_ID_BYTES} bytes")));
    }
    Ok(format!("{user}/{request_id}"))
}
