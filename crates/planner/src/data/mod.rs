//! Where an app's data is (`record`), how another site could come by it (`policy`), and what is lost if that site
//! takes over (`loss`). The planner, orders, `FailoverReady`, `whatif` and `explain` all ask [`Data::takeover`].

mod first_level;
mod loss;
mod policy;
mod record;
mod upgrade;

use outrigger_model::{
    App, Bug, ClusterName, DataKind, DataRecord, Fleet, Moment, Note, Order, Site, WallTime,
};

use self::policy::{Policy, Replication};
pub use self::{
    loss::{Loss, Refusal, Source, Terms},
    upgrade::changes_with_upgrade,
};
use crate::requeue::Clock;

/// One app's data, as of one moment.
pub struct Data<'a> {
    fleet: &'a Fleet,
    app: &'a App,
    now: WallTime,
    policy: Policy,
    /// `None` until the app has served, and for an app that has no use for one.
    pub record: Option<DataRecord>,
    /// The current copy cannot take part in a move, so any move is a failover.
    pub is_lost: bool,
    /// The one that is being carried out.
    pub order: Option<&'a Order>,
    notes: Vec<Note>,
    /// Knows when a copy that was judged young enough no longer is. It counts from zero.
    pub clock: Clock,
}

impl<'a> Data<'a> {
    /// As the committed plan has it.
    pub fn of(fleet: &'a Fleet, app: &'a App, now: WallTime) -> Self {
        let policy = Policy::of(fleet, app, app.plan.data.as_ref());
        let mut record = None;
        if policy.needs_record {
            record = app.plan.data.clone().or_else(|| first_level::read(&app.plan));
        }
        let mut data = Self {
            fleet,
            app,
            now,
            policy,
            record,
            is_lost: false,
            order: app.order.as_ref(),
            notes: Vec::new(),
            clock: Clock::at(Moment::default()),
        };
        data.is_lost = data.has_lost(|cluster| app.plan.sites.get(cluster).is_none_or(Site::has_failed));
        data
    }

    fn has_lost(&self, is_lost: impl FnMut(&ClusterName) -> bool) -> bool {
        self.record
            .as_ref()
            .is_some_and(|record| record.current.is_empty() || record.current.iter().any(is_lost))
    }

    /// The clusters whose copy is current.
    pub fn current(&self) -> impl Iterator<Item = &ClusterName> {
        self.record.iter().flat_map(|record| &record.current)
    }

    pub fn is_current(&self, cluster: &ClusterName) -> bool {
        self.record.as_ref().is_some_and(|record| record.current.contains(cluster))
    }

    /// Whether it has data that a move could lose.
    pub fn is_at_stake(&self) -> bool {
        self.policy.has_data && self.record.is_some()
    }

    /// Each site's data is its own: no other site can come by it.
    pub fn is_local(&self) -> bool {
        self.policy.is_local()
    }

    /// Whether clients may be sent to the old site and the new at once, as in a shift.
    pub fn allows_two_sites(&self) -> bool {
        !self.policy.has_data || self.policy.replication == Replication::EverySite
    }

    pub fn has_database_replica(&self, cluster: &ClusterName) -> bool {
        self.policy.replication == Replication::DatabaseReplicas
            && self.record.as_ref().is_some_and(|record| record.replicas.contains_key(cluster))
    }

    /// Those on which a move to the cluster would be made just now.
    pub fn terms(&self, to: &ClusterName) -> Terms {
        let names_it = |order: &Order| order.to.as_ref().is_none_or(|named| named == to);
        let by_order = self.order.is_some_and(|order| order.accepts_data_loss && names_it(order));
        let by_drain = self.current().any(|cluster| self.fleet.accepts_data_loss_in(cluster));
        Terms { is_planned: !self.is_lost, accepts_any_loss: by_order || by_drain }
    }

    /// Whether a person has accepted the loss of what this site holds.
    pub fn may_be_left(&self, cluster: &ClusterName) -> bool {
        let names_it = |order: &Order| order.from.as_ref().is_none_or(|named| named == cluster);
        self.order.is_some_and(|order| order.accepts_data_loss && names_it(order))
            || self.fleet.accepts_data_loss_in(cluster)
            || Bug::IgnoreData.is_on()
    }

    /// Whether a forced drain may stop the site with nothing to replace it. Its PVCs may go with it.
    pub fn may_be_sacrificed(&self, cluster: &ClusterName) -> bool {
        let is_protected = self.is_at_stake() && self.is_current(cluster) && self.fleet.keeps_data();
        !is_protected || self.may_be_left(cluster)
    }

    /// Whether the cluster could take over now, or once it has caught up.
    pub fn check_move(&self, to: &ClusterName) -> Result<(), Refusal> {
        match self.takeover(to, self.terms(to)) {
            Err(refusal) if !refusal.is_temporary => Err(refusal),
            _ => Ok(()),
        }
    }

    fn is_disposable(&self) -> bool {
        self.app.data_kind() == Some(DataKind::Disposable) || Bug::IgnoreData.is_on()
    }
}
