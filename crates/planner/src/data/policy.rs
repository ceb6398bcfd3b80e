//! What an app has declared about its data.

use outrigger_model::{ActiveCount, App, DataKind, DataRecord, Fleet, Hook};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Policy {
    /// A site that starts by itself would lack something that clients have written.
    pub has_data: bool,
    pub replication: Replication,
    /// A site that takes over may be given a backup first.
    pub can_restore: bool,
    pub needs_record: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Replication {
    None,
    /// A single writer's standbys copy from it, once they run.
    DatabaseReplicas,
    /// By the user's word, any site has the data.
    EverySite,
}

impl Policy {
    pub fn of(fleet: &Fleet, app: &App, record: Option<&DataRecord>) -> Self {
        let has_pvcs = record.is_some_and(|record| !record.operator_pvcs.is_empty())
            || fleet.contents_of(app).any(|contents| !contents.pvcs.is_empty());
        Self::with_pvcs(app, has_pvcs, fleet.keeps_data())
    }

    pub fn with_pvcs(app: &App, has_pvcs: bool, keeps_data: bool) -> Self {
        let (writer, kind) = (app.spec.single_writer, app.data_kind());
        let has_restore_hook = app.spec.hooks.contains_key(&Hook::Restore);
        let replication = if writer.is_some_and(|writer| writer.has_replicas) {
            Replication::DatabaseReplicas
        } else if kind == Some(DataKind::Replicated) {
            Replication::EverySite
        } else {
            Replication::None
        };
        // Without a single writer, the hook may be about a database elsewhere, which a failover must not touch.
        let restores_its_pvcs =
            has_pvcs && kind.is_none() && app.spec.placement.active == ActiveCount::Exactly(1);
        let can_restore = has_restore_hook && (writer.is_some() || restores_its_pvcs);
        let has_data = replication != Replication::None || can_restore || (has_pvcs && kind.is_none());
        // A restore hook needs to know the migrations, wherever the data is.
        let needs_record = writer.is_some() || (keeps_data && (has_data || has_restore_hook));
        Self { has_data, replication, can_restore, needs_record }
    }

    pub fn is_local(self) -> bool {
        self.has_data && self.replication == Replication::None && !self.can_restore
    }
}
