//! Each committed change of a plan: `no-false-move`, and the order of steps in `make-before-break`.

use outrigger_model::{
    ActiveCount, App, AppId, Claim, ClusterName, Failback, FailoverMode, Fleet, Health, Role, Site, Traffic,
};
use outrigger_state::{Change, Command};

use super::{fail, recovers::probe_detection};
use crate::{
    clock::{SECOND, Time, at_most},
    counts::Count,
    env::Env,
    layout::{Node, has_routes},
    revision::is_broken,
};

/// How old a report can be when it counts: two hops of the slowest link (3 s each), a hub's stall too
/// short to notice (2 s), the time until its agent is silent (3 s), and until it misses its API server (3 s).
pub const STALENESS: Time = 14 * SECOND;

/// One app's part in one decision.
struct Case<'a> {
    fleet: &'a Fleet,
    id: &'a AppId,
    app: usize,
    old: &'a App,
    new: &'a App,
    leader: usize,
    /// Nothing before this can have been evidence.
    since: Time,
}

pub fn check_change(env: &mut Env, term: u64, command: &Command, before: &Fleet, after: &Fleet) {
    for (id, old) in &before.apps {
        let (app, new) = (env.truth.layout.app(id), after.apps.get(id));
        let is_decision = matches!(command.change, Change::Decide { .. });
        for (name, site) in &old.plan.sites {
            let kept = new.and_then(|new| new.plan.sites.get(name));
            let record = &mut env.judge.sites[app][env.truth.layout.cluster(name)];
            let is_orphaned = old.claim == Claim::Deleted && old.spec.orphans;
            record.is_abandoned =
                kept.is_none() && (!is_decision || is_orphaned || !before.members.contains_key(name));
            record.has_lost_history &= site.traffic != Traffic::Published;
            record.has_lost_history |= record.is_abandoned || old.claim == Claim::Deleted;
            if kept.is_some_and(|kept| kept.front_doors != site.front_doors) {
                env.judge.probes_changed_at[app] = env.now;
            }
        }
        let Some(new) = new.filter(|new| new.version != old.version) else { continue };
        if (&new.spec.routes, new.spec.failover.probe) != (&old.spec.routes, old.spec.failover.probe) {
            env.judge.probes_changed_at[app] = env.now;
        }
        if is_decision {
            let since = command.time.0.saturating_sub(at_most(STALENESS + probe_detection(old)));
            let case = Case { fleet: before, id, app, old, new, leader: env.judge.leaders[&term], since };
            for (name, site) in &old.plan.sites {
                case.check_site(env, name, site);
            }
        }
    }
}

impl Case<'_> {
    fn check_site(&self, env: &mut Env, name: &ClusterName, old: &Site) {
        let (id, cluster) = (self.id, env.truth.layout.cluster(name));
        let Some(new) = self.new.plan.sites.get(name) else { return };
        let has_served =
            |cluster: usize| env.truth.clusters[cluster].sites[self.app].serving.held_since(self.since);
        let (was_published, is_published) =
            (old.traffic == Traffic::Published, new.traffic == Traffic::Published);

        if is_published && !was_published && !has_served(cluster) {
            return fail(
                env,
                "make-before-break",
                format!("{id} was published in {name}, which does not serve"),
            );
        }
        if new.role == Role::Removing && old.role != Role::Removing {
            let is_asked_for = self.old.claim == Claim::Deleted || self.fleet.is_sacrificed(id, name);
            let mut others = self.new.plan.sites.iter().filter(|(_, site)| site.role != Role::Removing);
            let is_last = env.truth.clusters[cluster].sites[self.app].serving.is_on
                && !others.any(|(other, _)| has_served(env.truth.layout.cluster(other)));
            let record = &mut env.judge.sites[self.app][cluster];
            // The promise does not cover answers that were given for an earlier site there.
            record.may_be_cut_off =
                is_asked_for || (record.has_lost_history && old.traffic == Traffic::Never);
            if is_last && !is_asked_for {
                return fail(
                    env,
                    "make-before-break",
                    format!("{name} is told to remove the last healthy copy of {id}"),
                );
            }
        }
        if new.has_failed()
            && !old.has_failed()
            && new.health != Health::Starting
            // A writer that has been told to stop was given up before, by its revocation.
            && !old.is_stopped()
            && self.is_seen_serving(env, cluster)
        {
            return fail(
                env,
                "no-false-move",
                format!("{id} serves in {name}, and was given up: {}", new.reason),
            );
        }
        if was_published && !is_published && self.old.claim != Claim::Deleted {
            let is_automatic =
                self.old.spec.failover.mode == FailoverMode::Automatic && self.fleet.freeze_of(id).is_none();
            // Steps towards a site that fails are undone in any mode.
            let was_shifting_in = self.old.plan.shift.as_ref().is_some_and(|shift| shift.to.contains(name));
            if new.has_failed() && (is_automatic || was_shifting_in) {
                env.counts.note(Count::Failover);
            } else if self.is_planned(name)
                || self
                    .old
                    .plan
                    .lifecycle
                    .writer_lease
                    .as_ref()
                    .is_some_and(|writer_lease| writer_lease.cluster != *name)
            {
                env.counts.note(Count::PlannedMove);
            } else if let Some(handover) = self.handover(env, name, old).filter(|_| is_automatic) {
                env.counts.note(handover);
            } else {
                fail(
                    env,
                    "no-false-move",
                    format!("traffic to {id} left {name}, and nothing called for that"),
                );
            }
        }
    }

    /// The two reasons to leave a site that serves, with nobody asking. Each needs a successor that is truly better.
    fn handover(&self, env: &Env, name: &ClusterName, old: &Site) -> Option<Count> {
        let layout = &env.truth.layout;
        let real = |name: &ClusterName| &env.truth.clusters[layout.cluster(name)].sites[self.app];
        if layout.is_writer(self.app) {
            return None;
        }
        let mut entering = self.new.plan.published().filter(|(other, _)| !self.old.plan.is_published(other));
        let (successor, site) = entering.next()?;
        if real(name).lacks_backend.held_since(self.since)
            && real(successor).has_all_backends.held_since(self.since)
        {
            return Some(Count::BackendHandover);
        }
        let is_next =
            self.old.plan.rollout.target.as_ref() == Some(&site.revision) && site.revision != old.revision;
        let is_disruptive = layout.recreates[self.app] && has_routes(self.app);
        (is_disruptive && is_next && !is_broken(&site.revision)).then_some(Count::UpdateHandover)
    }

    /// Whether a person's order, edit or policy takes traffic from the cluster.
    fn is_planned(&self, name: &ClusterName) -> bool {
        let (app, placement) = (self.old, &self.old.spec.placement);
        let is_surplus = match placement.active {
            ActiveCount::Exactly(count) => app.plan.published().count() > count as usize,
            ActiveCount::All => false,
        };
        let is_home_again = app.spec.failover.failback == Failback::Automatic
            && self.fleet.freeze_of(self.id).is_none()
            && app
                .plan
                .homes
                .iter()
                .any(|home| self.new.plan.is_published(home) && !app.plan.is_published(home));
        app.order.is_some()
            || self.fleet.drain_of(name).is_some()
            || self.fleet.members.get(name).is_none_or(|member| !app.selects(name, member))
            || is_surplus
            || is_home_again
    }

    /// Whether the site has served throughout, and the leader was in a position to know. That leaves out
    /// the promise's two limits: a silent site that nothing probes, and one that most regions cannot reach.
    fn is_seen_serving(&self, env: &Env, cluster: usize) -> bool {
        let (truth, since) = (&env.truth, self.since);
        let is_in_touch = |at: usize| {
            let name = &truth.layout.clusters[at];
            !truth.process(Node::Agent(at)).stopped.held_since(since)
                && truth.network.was_clean(Node::Agent(at), Node::Hub(self.leader), since)
                && self.fleet.agents.contains_key(name)
                && self.fleet.members.contains_key(name)
        };
        let reaches = |at: usize| truth.network.was_clean(Node::Agent(at), Node::Door(cluster), since);
        let (mut witnesses, mut doubters) = (0, 0);
        let home = truth.layout.region(Node::Door(cluster));
        for region in (0..truth.layout.hubs.len()).filter(|region| *region != home && has_routes(self.app)) {
            let probers =
                || (0..truth.clusters.len()).filter(|at| truth.layout.region(Node::Agent(*at)) == region);
            if probers().any(|at| is_in_touch(at) && reaches(at)) {
                witnesses += 1;
            } else if !probers().all(reaches) {
                doubters += 1;
            }
        }
        let speaks_for_itself = is_in_touch(cluster) && !truth.clusters[cluster].api_down.held_since(since);
        !truth.clusters[cluster].sites[self.app].not_serving.held_since(since)
            && env.judge.members_changed_at.max(env.judge.probes_changed_at[self.app]) < since
            && (witnesses > 0 || speaks_for_itself)
            && doubters <= witnesses.max(1)
    }
}
