//! The admin API: every call, each handed to the module that answers it.

use std::sync::Arc;

use outrigger_model::{EventKind, FeatureLevel};
use outrigger_wire::admin::{admin_service_server::AdminService, *};
use tonic::{Request, Response, Status, Streaming};

use super::{
    Reply,
    access::{rights, user_over},
    caller, controls, diff, dns, events, export, hubs, identity, incident, internal, lifecycle, moves,
    new_keys, orders, parse, questions, recovery, rotation, source, tokens, upgrade, users,
    views::View,
};
use crate::{founding, hub::Hub};

/// For work that grows with the fleet, which must not hold up the threads that hear agents.
async fn answer_aside<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Status> + Send + 'static,
) -> Reply<T> {
    tokio::task::spawn_blocking(work).await.map_err(internal)?.map(Response::new)
}

pub struct Admin(pub Arc<Hub>);

impl Admin {
    fn view(&self) -> Result<View, Status> {
        self.0.group()?;
        Ok(View::of(&self.0))
    }

    /// For work that opens an app's objects. It keeps its turn even if the caller hangs up.
    async fn answer_in_turn<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T, Status> + Send + 'static,
    ) -> Reply<T> {
        let turn = self.0.limits.opened_apps.clone().acquire_owned().await.map_err(internal)?;
        answer_aside(move || {
            let _turn = turn;
            work()
        })
        .await
    }

    /// With only the apps that the caller may see.
    fn view_for<T>(&self, request: &Request<T>) -> Result<View, Status> {
        Ok(self.view()?.narrowed_to(&rights(request)?))
    }
}

#[tonic::async_trait]
impl AdminService for Admin {
    type WatchEventsStream = events::Watch;
    type BackUpHubStream = recovery::Chunks;

    async fn get_status(&self, request: Request<GetStatusRequest>) -> Reply<GetStatusResponse> {
        let (hub, view, rights) = (self.0.clone(), self.view_for(&request)?, rights(&request)?);
        answer_aside(move || {
            let mut status = view.status();
            status.source_unread = hub.is_source_unread();
            if rights.covers_fleet() {
                let fleet = hub.view();
                status.recovery_waits_for = fleet.recovery_waits_for();
                status.rotation_waits_for = rotation::waits_for(&hub, &fleet);
            }
            Ok(status)
        })
        .await
    }

    async fn list_events(&self, request: Request<ListEventsRequest>) -> Reply<ListEventsResponse> {
        events::list(&self.0, &rights(&request)?, request.into_inner()).map(Response::new)
    }

    async fn watch_events(&self, request: Request<WatchEventsRequest>) -> Reply<events::Watch> {
        events::watch(self.0.clone(), caller(&request), request.into_inner().filter.unwrap_or_default())
            .map(Response::new)
    }

    async fn list_hubs(&self, _: Request<ListHubsRequest>) -> Reply<ListHubsResponse> {
        Ok(Response::new(ListHubsResponse { hubs: self.view()?.hubs }))
    }

    async fn describe_hub(&self, _: Request<DescribeHubRequest>) -> Reply<DescribeHubResponse> {
        let hub = &self.0;
        Ok(Response::new(DescribeHubResponse {
            name: hub.identity.name.to_string(),
            region: hub.identity.region.to_string(),
            node_id: hub.raft.node_id,
            founding: hub.group().ok().map(|group| founding::describe(&group.founding)),
            snapshot_index: hub.raft_status().snapshot_index,
            feature_level: FeatureLevel::NEWEST.number(),
        }))
    }

    async fn bootstrap(&self, request: Request<BootstrapRequest>) -> Reply<BootstrapResponse> {
        recovery::bootstrap(self.0.clone(), request.into_inner()).await.map(Response::new)
    }

    async fn transfer_leader(
        &self,
        request: Request<TransferLeaderRequest>,
    ) -> Reply<TransferLeaderResponse> {
        let (user, name) = (identity(&request)?, parse(&request.get_ref().hub)?);
        tracing::info!("{user} asks that hub {name} lead");
        let response = hubs::transfer_leader(&self.0, &name).await?;
        self.0.record_event(user, EventKind::LeaderTransferred, format!("made hub {name} the leader"));
        Ok(Response::new(response))
    }

    async fn add_hub(&self, request: Request<AddHubRequest>) -> Reply<AddHubResponse> {
        hubs::add(&self.0, identity(&request)?, request.into_inner()).await.map(Response::new)
    }

    async fn update_hub(&self, request: Request<UpdateHubRequest>) -> Reply<UpdateHubResponse> {
        hubs::update(&self.0, identity(&request)?, request.into_inner()).await.map(Response::new)
    }

    async fn remove_hub(&self, request: Request<RemoveHubRequest>) -> Reply<RemoveHubResponse> {
        hubs::remove(&self.0, identity(&request)?, request.into_inner()).await.map(Response::new)
    }

    async fn resume_hubs(&self, request: Request<ResumeHubsRequest>) -> Reply<ResumeHubsResponse> {
        recovery::resume(&self.0, identity(&request)?, request.into_inner()).await.map(Response::new)
    }

    async fn finish_upgrade(&self, request: Request<FinishUpgradeRequest>) -> Reply<FinishUpgradeResponse> {
        upgrade::finish(self.0.clone(), identity(&request)?, request.into_inner()).await.map(Response::new)
    }

    async fn promote_source(&self, request: Request<PromoteSourceRequest>) -> Reply<PromoteSourceResponse> {
        source::promote(&self.0, identity(&request)?, request.into_inner()).await.map(Response::new)
    }

    async fn add_user(&self, request: Request<AddUserRequest>) -> Reply<AddUserResponse> {
        users::add(&self.0, identity(&request)?, request.into_inner()).await.map(Response::new)
    }

    async fn remove_user(&self, request: Request<RemoveUserRequest>) -> Reply<RemoveUserResponse> {
        users::remove(&self.0, identity(&request)?, request.into_inner()).await.map(Response::new)
    }

    async fn revoke_cluster(&self, request: Request<RevokeClusterRequest>) -> Reply<RevokeClusterResponse> {
        users::revoke_cluster(&self.0, identity(&request)?, request.into_inner()).await.map(Response::new)
    }

    async fn begin_ca_rotation(
        &self,
        request: Request<BeginCaRotationRequest>,
    ) -> Reply<BeginCaRotationResponse> {
        rotation::begin(&self.0, identity(&request)?, request.into_inner()).await.map(Response::new)
    }

    async fn finish_ca_rotation(
        &self,
        request: Request<FinishCaRotationRequest>,
    ) -> Reply<FinishCaRotationResponse> {
        rotation::finish(&self.0, identity(&request)?, request.into_inner()).await.map(Response::new)
    }

    async fn back_up_hub(&self, request: Request<BackUpHubRequest>) -> Reply<recovery::Chunks> {
        recovery::back_up(self.0.clone(), identity(&request)?).await.map(Response::new)
    }

    async fn restore_hub(&self, request: Request<Streaming<RestoreHubRequest>>) -> Reply<RestoreHubResponse> {
        recovery::restore(self.0.clone(), caller(&request), request.into_inner()).await.map(Response::new)
    }

    async fn list_users(&self, _: Request<ListUsersRequest>) -> Reply<ListUsersResponse> {
        Ok(Response::new(users::list(&self.view()?.fleet)))
    }

    async fn list_clusters(&self, _: Request<ListClustersRequest>) -> Reply<ListClustersResponse> {
        Ok(Response::new(ListClustersResponse { clusters: self.view()?.clusters() }))
    }

    async fn create_token(&self, request: Request<CreateTokenRequest>) -> Reply<CreateTokenResponse> {
        tokens::create(&self.0, identity(&request)?, request.into_inner()).await.map(Response::new)
    }

    async fn list_apps(&self, request: Request<ListAppsRequest>) -> Reply<ListAppsResponse> {
        let view = self.view_for(&request)?;
        answer_aside(move || Ok(ListAppsResponse { apps: view.apps(&request.get_ref().namespace) })).await
    }

    async fn get_app(&self, request: Request<GetAppRequest>) -> Reply<GetAppResponse> {
        user_over(&request, |request| &request.app)?;
        Ok(Response::new(GetAppResponse {
            app: Some(self.view()?.find_app(&parse(&request.get_ref().app)?)?),
        }))
    }

    async fn failover_app(&self, request: Request<FailoverAppRequest>) -> Reply<FailoverAppResponse> {
        moves::failover(&self.0, user_over(&request, |request| &request.app)?, request.into_inner())
            .await
            .map(Response::new)
    }

    async fn failback_app(&self, request: Request<FailbackAppRequest>) -> Reply<FailbackAppResponse> {
        moves::failback(&self.0, user_over(&request, |request| &request.app)?, request.into_inner())
            .await
            .map(Response::new)
    }

    async fn drill_app(&self, request: Request<DrillAppRequest>) -> Reply<DrillAppResponse> {
        moves::drill(&self.0, user_over(&request, |request| &request.app)?, request.into_inner())
            .await
            .map(Response::new)
    }

    async fn rollback_app(&self, request: Request<RollbackAppRequest>) -> Reply<RollbackAppResponse> {
        controls::rollback(&self.0, user_over(&request, |request| &request.app)?, request.into_inner())
            .await
            .map(Response::new)
    }

    async fn retry_rollout(&self, request: Request<RetryRolloutRequest>) -> Reply<RetryRolloutResponse> {
        controls::retry_rollout(&self.0, user_over(&request, |request| &request.app)?, request.into_inner())
            .await
            .map(Response::new)
    }

    async fn fence_app(&self, request: Request<FenceAppRequest>) -> Reply<FenceAppResponse> {
        lifecycle::fence(&self.0, user_over(&request, |request| &request.app)?, request.into_inner())
            .await
            .map(Response::new)
    }

    async fn override_hook(&self, request: Request<OverrideHookRequest>) -> Reply<OverrideHookResponse> {
        lifecycle::override_hook(&self.0, user_over(&request, |request| &request.app)?, request.into_inner())
            .await
            .map(Response::new)
    }

    async fn back_up_app(&self, request: Request<BackUpAppRequest>) -> Reply<BackUpAppResponse> {
        lifecycle::back_up(&self.0, user_over(&request, |request| &request.app)?, request.into_inner())
            .await
            .map(Response::new)
    }

    async fn restore_app(&self, request: Request<RestoreAppRequest>) -> Reply<RestoreAppResponse> {
        lifecycle::restore(&self.0, user_over(&request, |request| &request.app)?, request.into_inner())
            .await
            .map(Response::new)
    }

    async fn list_backups(&self, request: Request<ListBackupsRequest>) -> Reply<ListBackupsResponse> {
        user_over(&request, |request| &request.app)?;
        lifecycle::backups(&self.0.view(), &parse(&request.into_inner().app)?).map(Response::new)
    }

    async fn excuse_hub(&self, request: Request<ExcuseHubRequest>) -> Reply<ExcuseHubResponse> {
        controls::excuse(&self.0, identity(&request)?, request.into_inner()).await.map(Response::new)
    }

    async fn diff_app(&self, request: Request<DiffAppRequest>) -> Reply<DiffAppResponse> {
        user_over(&request, |request| &request.app)?;
        let (view, seal) = (self.view()?, self.0.seal());
        self.answer_in_turn(move || diff::diff(view, &seal, request.into_inner())).await
    }

    async fn diff_resource(&self, request: Request<DiffResourceRequest>) -> Reply<DiffResourceResponse> {
        let fleet = self.view()?.fleet;
        self.answer_in_turn(move || diff::resource::diff(&fleet, &request.get_ref().resource)).await
    }

    async fn export_resources(
        &self,
        request: Request<ExportResourcesRequest>,
    ) -> Reply<ExportResourcesResponse> {
        self.0.group()?;
        let (hub, user, rights) = (self.0.clone(), identity(&request)?, rights(&request)?);
        self.answer_in_turn(move || export::page(&hub, &user, &rights, request.get_ref())).await
    }

    async fn suspend_app(&self, request: Request<SuspendAppRequest>) -> Reply<SuspendAppResponse> {
        incident::suspend(&self.0, user_over(&request, |request| &request.app)?, request.into_inner())
            .await
            .map(Response::new)
    }

    async fn scale_app(&self, request: Request<ScaleAppRequest>) -> Reply<ScaleAppResponse> {
        incident::scale(&self.0, user_over(&request, |request| &request.app)?, request.into_inner())
            .await
            .map(Response::new)
    }

    async fn store_seal_key(&self, request: Request<StoreSealKeyRequest>) -> Reply<StoreSealKeyResponse> {
        new_keys::store(self.0.clone(), request.into_inner()).await.map(Response::new)
    }

    async fn replace_keys(&self, request: Request<ReplaceKeysRequest>) -> Reply<ReplaceKeysResponse> {
        new_keys::replace(&self.0, caller(&request), request.into_inner()).await.map(Response::new)
    }

    async fn get_dns(&self, request: Request<GetDnsRequest>) -> Reply<GetDnsResponse> {
        let (hub, view) = (self.0.clone(), self.view()?);
        answer_aside(move || dns::describe(&hub, view, request.get_ref().with_publication)).await
    }

    async fn add_dns_replica(&self, request: Request<AddDnsReplicaRequest>) -> Reply<AddDnsReplicaResponse> {
        dns::add_replica(&self.0, identity(&request)?, request.into_inner()).await.map(Response::new)
    }

    async fn remove_dns_replica(
        &self,
        request: Request<RemoveDnsReplicaRequest>,
    ) -> Reply<RemoveDnsReplicaResponse> {
        dns::remove_replica(&self.0, identity(&request)?, request.into_inner()).await.map(Response::new)
    }

    async fn excuse_dns(&self, request: Request<ExcuseDnsRequest>) -> Reply<ExcuseDnsResponse> {
        dns::excuse(&self.0, identity(&request)?, request.into_inner()).await.map(Response::new)
    }

    async fn release_dns(&self, request: Request<ReleaseDnsRequest>) -> Reply<ReleaseDnsResponse> {
        dns::release(&self.0, identity(&request)?, &rights(&request)?, request.into_inner())
            .await
            .map(Response::new)
    }

    async fn forget_app(&self, request: Request<ForgetAppRequest>) -> Reply<ForgetAppResponse> {
        controls::forget_app(&self.0, user_over(&request, |request| &request.app)?, request.into_inner())
            .await
            .map(Response::new)
    }

    async fn cordon_clusters(
        &self,
        request: Request<CordonClustersRequest>,
    ) -> Reply<CordonClustersResponse> {
        controls::cordon(&self.0, identity(&request)?, request.into_inner()).await.map(Response::new)
    }

    async fn drain_clusters(&self, request: Request<DrainClustersRequest>) -> Reply<DrainClustersResponse> {
        controls::drain(&self.0, identity(&request)?, request.into_inner()).await.map(Response::new)
    }

    async fn uncordon_clusters(
        &self,
        request: Request<UncordonClustersRequest>,
    ) -> Reply<UncordonClustersResponse> {
        controls::uncordon(&self.0, identity(&request)?, request.into_inner()).await.map(Response::new)
    }

    async fn forget_clusters(
        &self,
        request: Request<ForgetClustersRequest>,
    ) -> Reply<ForgetClustersResponse> {
        controls::forget_clusters(&self.0, identity(&request)?, request.into_inner()).await.map(Response::new)
    }

    async fn freeze(&self, request: Request<FreezeRequest>) -> Reply<FreezeResponse> {
        controls::freeze(&self.0, user_over(&request, |request| &request.app)?, request.into_inner())
            .await
            .map(Response::new)
    }

    async fn unfreeze(&self, request: Request<UnfreezeRequest>) -> Reply<UnfreezeResponse> {
        let (user, rights) = (user_over(&request, |request| &request.app)?, rights(&request)?);
        controls::unfreeze(&self.0, user, &rights, request.into_inner()).await.map(Response::new)
    }

    async fn cancel_order(&self, request: Request<CancelOrderRequest>) -> Reply<CancelOrderResponse> {
        controls::cancel(&self.0, identity(&request)?, &rights(&request)?, request.into_inner())
            .await
            .map(Response::new)
    }

    async fn list_orders(&self, request: Request<ListOrdersRequest>) -> Reply<ListOrdersResponse> {
        Ok(Response::new(ListOrdersResponse { orders: orders::standing(&self.view_for(&request)?.fleet) }))
    }

    async fn explain_app(&self, request: Request<ExplainAppRequest>) -> Reply<ExplainAppResponse> {
        user_over(&request, |request| &request.app)?;
        let view = self.view()?;
        answer_aside(move || questions::explain(&view, &parse(&request.get_ref().app)?)).await
    }

    async fn what_if(&self, request: Request<WhatIfRequest>) -> Reply<WhatIfResponse> {
        let (view, rights) = (self.view()?, rights(&request)?);
        answer_aside(move || questions::what_if(&view, &rights, &parse(&request.get_ref().lose_region)?))
            .await
    }
}
