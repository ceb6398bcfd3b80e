//! Keeps the data record true to what the sites do.

use std::collections::BTreeSet;

use outrigger_model::{
    Backup, ClusterName, DataRecord, EventKind, Health, Hook, Migration, Note, Plan, RevisionId, Site, Step,
    WriterRole,
};

use super::{
    Data, Loss, Source, first_level,
    policy::{Policy, Replication},
};
use crate::{context::Context, evidence::own_report, revisions::once_migrated, sites::Sites};

impl Data<'_> {
    /// Takes in this round's verdicts. Comes before any cluster is chosen.
    pub fn observe(&mut self, context: &Context<'_>, sites: &Sites) {
        self.find_operator_pvcs(context, sites);
        if self.record.is_none() {
            return;
        }
        self.return_to_previous(sites);
        self.note_outage(sites);
        self.find_replicas(sites);
        self.is_lost = self.judge_current_copy(context, sites);
    }

    fn find_operator_pvcs(&mut self, context: &Context<'_>, sites: &Sites) {
        if !self.fleet.keeps_data() {
            return;
        }
        let reported = |cluster: &ClusterName| own_report(context, cluster)?.operator_pvcs.as_ref();
        let mut pvcs = BTreeSet::from_iter(sites.all.keys().filter_map(reported).flatten().cloned());
        if let Some(record) = &self.record {
            // While an operator replaces its pod, nothing may lead from the PVC to the app.
            let is_sure = |cluster: &ClusterName| sites.is_well(cluster) && reported(cluster).is_some();
            if record.current.is_empty() || !record.current.iter().all(is_sure) {
                pvcs.extend(record.operator_pvcs.iter().cloned());
            }
        } else if pvcs.is_empty() {
            return;
        } else {
            self.record = first_level::read(&self.app.plan);
        }
        if let Some(record) = &mut self.record {
            record.operator_pvcs = pvcs;
        }
        self.policy = Policy::of(self.fleet, self.app, self.record.as_ref());
        self.record.take_if(|_| !self.policy.needs_record);
    }

    /// With no single writer, nothing stops the old site. If it serves again before its successor does, the backup
    /// that the successor was given is out of date.
    fn return_to_previous(&mut self, sites: &Sites) {
        let Some(previous) = self.record.as_ref().and_then(|record| record.previous.clone()) else { return };
        let is_back = sites.judgement(&previous).takes_clients && !self.may_be_left(&previous);
        if let Some(record) =
            self.record.as_mut().filter(|_| is_back && self.app.spec.single_writer.is_none())
        {
            record.current = BTreeSet::from([previous]);
            record.previous = None;
        }
    }

    fn note_outage(&mut self, sites: &Sites) {
        let Some(record) = &mut self.record else { return };
        let may_write = self.app.plan.lifecycle.writer_lease.as_ref().is_none_or(|writer| writer.may_write());
        let is_served = may_write
            && record.previous.is_none()
            && !record.current.is_empty()
            && record.current.iter().all(|cluster| sites.judgement(cluster).takes_clients);
        if is_served {
            record.unserved_since = None;
        } else {
            record.unserved_since.get_or_insert(self.now);
        }
    }

    fn find_replicas(&mut self, sites: &Sites) {
        let Some(record) = &self.record else { return };
        // With nothing to copy from, a replica may pass its checks and hold nothing.
        let is_writing =
            self.app.plan.lifecycle.writer_lease.as_ref().is_none_or(|writer| writer.step == Step::Write);
        let is_fed = is_writing
            && record.unserved_since.is_none()
            && record.current.iter().all(|cluster| sites.is_verified(cluster));
        if !is_fed {
            return;
        }
        let copying = Vec::from_iter(sites.all.iter().filter(|(cluster, site)| self.copies(cluster, site)));
        let Some(record) = &mut self.record else { return };
        for (cluster, site) in copying {
            if site.has_failed() {
                record.replicas.remove(cluster);
            } else if sites.is_verified(cluster) {
                record.replicas.entry(cluster.clone()).or_default();
            }
        }
    }

    /// Whether the site is meant to be copying the data, and the record has to follow that.
    fn copies(&self, cluster: &ClusterName, site: &Site) -> bool {
        match self.policy.replication {
            Replication::None => false,
            Replication::DatabaseReplicas => site.shape.writer_role == Some(WriterRole::Replicate),
            Replication::EverySite => {
                site.is_wanted()
                    && self.app.spec.hooks.contains_key(&Hook::Lag)
                    && self.current().any(|source| source != cluster)
            }
        }
    }

    fn judge_current_copy(&mut self, context: &Context<'_>, sites: &Sites) -> bool {
        let has_failed = |cluster: &ClusterName| {
            let judgement = sites.judgement(cluster);
            sites.all.get(cluster).is_none_or(|site| {
                let is_given_up = site.health == Health::Starting && !judgement.keeps_its_turn;
                (site.has_failed() && !judgement.is_serving) || is_given_up
            })
        };
        let is_disconnected = |cluster: &ClusterName| {
            !context.is_reporting(cluster) || !self.fleet.members.contains_key(cluster)
        };
        let Some(writer) =
            self.app.plan.lifecycle.writer_lease.as_ref().filter(|writer| writer.step != Step::Write)
        else {
            self.record.iter_mut().for_each(|record| record.has_unwatched_writer = false);
            return self.has_lost(has_failed);
        };
        // A writer with no lease that was revoked out of sight may have taken writes ever since. If its cluster
        // comes back before it is fenced, no other copy can be trusted to be recent, and none is needed.
        let is_revoked = writer.step == Step::Fence && writer.duration.is_none() && !writer.is_vouched_for;
        let mut is_planned = writer.is_planned;
        if let Some(record) = &mut self.record {
            record.has_unwatched_writer |= is_revoked && is_disconnected(&writer.cluster);
            record.has_unwatched_writer &= is_revoked;
            is_planned |= record.has_unwatched_writer && !is_disconnected(&writer.cluster);
        }
        // Demoting a writer, or backing it up, may well fail its health check.
        !is_planned || self.has_lost(|cluster| has_failed(cluster) && is_disconnected(cluster))
    }

    /// Whether clients may be sent to a site of an app that has no single writer.
    pub fn may_publish(&self, sites: &Sites, cluster: &ClusterName, active: &BTreeSet<ClusterName>) -> bool {
        // Which sites such an app may have was settled when they were chosen.
        if self.is_local() {
            return true;
        }
        let mut terms = self.terms(cluster);
        terms.is_planned &= self.current().any(|current| !active.contains(current));
        let takeover = self.takeover(cluster, terms);
        takeover.is_ok_and(|takeover| !matches!(takeover.source, Source::Backup(_)))
            && !self.needs_migration(sites, cluster)
    }

    /// The cluster has been given the data, or the right to write. Clients have yet to be sent there.
    pub fn move_to(&mut self, cluster: &ClusterName) {
        self.note_loss(cluster);
        let Some(record) = &mut self.record else { return };
        record.final_backup = None;
        record.current = BTreeSet::from([cluster.clone()]);
        let mut published = self.app.plan.published().map(|(published, _)| published);
        record.previous = published.find(|published| *published != cluster).cloned();
    }

    fn note_loss(&mut self, cluster: &ClusterName) {
        if self.is_current(cluster) || self.app.plan.lifecycle.restore.is_some() || !self.fleet.keeps_data() {
            return;
        }
        let mut terms = self.terms(cluster);
        terms.is_planned &=
            self.app.plan.lifecycle.writer_lease.as_ref().is_none_or(|writer| writer.is_planned);
        terms.accepts_any_loss = true;
        if let Ok(takeover) = self.takeover(cluster, terms)
            && takeover.loss != Loss::Nothing
        {
            let note = Note::new(EventKind::DataLost, format!("{cluster} took over {takeover}"));
            self.notes.push(note.cluster(cluster));
        }
    }

    /// An operator's backup has replaced the data, so every other copy is of data that is gone.
    pub fn replace_with_restored(&mut self, cluster: &ClusterName) {
        if let Some(record) = &mut self.record {
            record.current = BTreeSet::from([cluster.clone()]);
            record.previous = None;
            record.final_backup = None;
            record.replicas.clear();
        }
    }

    /// Comes once traffic has been decided.
    pub fn follow_traffic(&mut self, published: &BTreeSet<ClusterName>, active: &BTreeSet<ClusterName>) {
        if !self.policy.needs_record || published.is_empty() {
            return;
        }
        let Some(record) = &mut self.record else {
            self.record = Some(DataRecord { current: published.clone(), ..DataRecord::default() });
            return;
        };
        if record.previous.is_some() {
            if !record.current.is_disjoint(published) {
                record.previous = None;
                // They must be seen to follow the new copy.
                record.replicas.clear();
            }
            return;
        }
        // A single writer's data moves with the right to write, and not with traffic.
        if self.app.spec.single_writer.is_some() {
            return;
        }
        let current = published | &(&record.current & active);
        if record.current.is_disjoint(&current) {
            current.iter().for_each(|cluster| self.note_loss(cluster));
            self.record.iter_mut().for_each(|record| record.replicas.clear());
        }
        if let Some(record) = &mut self.record {
            record.current = current;
        }
    }

    /// The migration that a backup of the cluster would hold.
    pub fn migration_in(&self, cluster: &ClusterName) -> Option<RevisionId> {
        let record = self.record.as_ref().filter(|record| !record.unmigrated.contains(cluster))?;
        Some(record.migration.as_ref()?.revision.clone())
    }

    pub fn note_migration(&mut self, revision: &RevisionId) {
        if let Some(record) = &mut self.record {
            record.migration = Some(Migration { revision: revision.clone(), time: self.now });
            record.unmigrated.clear();
        }
    }

    /// The cluster is about to start from that source, which may be from before the latest migration.
    pub fn note_schema(&mut self, cluster: &ClusterName, source: &Source, loss: Loss) {
        let Some(record) = &mut self.record else { return };
        let Some(migration) = &record.migration else { return };
        let is_older = match source {
            Source::Backup(name) => {
                let holds_it = |backup: &Backup| backup.migration.as_ref() == Some(&migration.revision);
                !self.app.plan.lifecycle.backups.iter().any(|backup| backup.name == *name && holds_it(backup))
            }
            Source::Replica | Source::Elsewhere => {
                let lag = record.replicas.get(cluster).and_then(|replica| replica.lag);
                let may_lack_it = lag.is_some_and(|lag| lag.time.since(migration.time) <= lag.behind);
                (loss != Loss::Nothing && may_lack_it) || !record.unmigrated.is_disjoint(&record.current)
            }
            Source::Itself | Source::FinalBackup | Source::None => return,
        };
        if is_older {
            record.unmigrated.insert(cluster.clone());
        } else {
            record.unmigrated.remove(cluster);
        }
    }

    /// After a rollback an older schema is what the app wants, so it is left until the revision comes again.
    pub fn needs_migration(&self, sites: &Sites, cluster: &ClusterName) -> bool {
        let Some(record) = self.record.as_ref().filter(|record| record.unmigrated.contains(cluster)) else {
            return false;
        };
        let Some(Migration { revision, .. }) = &record.migration else { return false };
        let runs_it = sites.all.get(cluster).is_some_and(|site| site.revision == *revision);
        let target = self.app.plan.rollout.target.as_ref().map(|target| once_migrated(self.app, target));
        self.app.spec.hooks.contains_key(&Hook::Migrate) && (runs_it || target == Some(revision))
    }

    /// Comes last, when the plan has its sites and its writer.
    pub fn write_into(mut self, plan: &mut Plan, failover_loss: Option<String>) -> Vec<Note> {
        let copying = plan.sites.iter().filter(|(cluster, site)| self.copies(cluster, site));
        let copying = Vec::from_iter(copying.map(|(cluster, _)| cluster.clone()));
        if let Some(record) = &mut self.record {
            record.replicas.retain(|cluster, _| copying.contains(cluster));
            record.unmigrated.retain(|cluster| {
                let is_next =
                    plan.lifecycle.writer_lease.as_ref().is_some_and(|writer| writer.cluster == *cluster);
                is_next || record.current.contains(cluster) || record.previous.as_ref() == Some(cluster)
            });
            record.failover_loss = failover_loss;
        }
        if self.fleet.keeps_data() {
            first_level::write(None, plan);
            plan.data = self.record;
        } else {
            first_level::write(self.record.as_ref(), plan);
        }
        self.notes
    }
}
