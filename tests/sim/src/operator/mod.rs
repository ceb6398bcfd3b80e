//! The people: they edit resources and give orders through any hub, and undo their holds at the end.

mod edits;
mod orders;
mod tenant;

use outrigger_model::{Claim, Control, Declaration, Fleet, Stage, WallTime};
use outrigger_state::{Change, Command};

use self::edits::Resource;
pub use self::tenant::TENANT;
use crate::{
    admin,
    clock::{SECOND, Time},
    counts::Count,
    env::{Env, Event},
    hub::Hub,
    layout::{Node, source},
    revision::is_broken,
};

/// Until then they only declare the apps.
const SETTING_UP: Time = 8 * SECOND;

pub struct Operator {
    /// By app.
    resources: Vec<Resource>,
    longest_gap: Time,
    end: Time,
    /// How many more orders and edits a flooding tenant sends.
    flood_left: u32,
}

impl Operator {
    pub fn new(env: &mut Env, end: Time) -> Self {
        let resources = (0..env.truth.layout.apps.len()).map(|app| Resource::new(app, env)).collect();
        Self {
            resources,
            longest_gap: env.random.pick(&[12, 45, 90, 300, 300]) * SECOND,
            end,
            flood_left: tenant::FLOOD,
        }
    }

    pub fn operate(&mut self, hubs: &mut [Option<Hub>], env: &mut Env) {
        let is_tidying = !(SETTING_UP..self.end).contains(&env.now);
        let people = if is_tidying { 1 } else { env.random.pick(&[1, 1, 1, 2, 3]) };
        let mut writes = 0;
        for _ in 0..people {
            let Some(hub) = any_current(hubs, env) else { continue };
            let changes = if is_tidying { self.tidy(&hub.fleet, env) } else { self.meddle(hub, env) };
            writes += usize::from(!changes.is_empty());
            send(changes, hub, env);
        }
        if writes > 1 {
            env.counts.note(Count::Concurrent);
        }
        let next = match is_tidying {
            true => env.now + SECOND,
            false => self.end.min(env.now + env.random.within(1..self.longest_gap)),
        };
        env.schedule(next, Event::Operate);
    }

    /// The last writes before a calm: mostly a tidying up, and then an edit or a new revision, which may be a bad one.
    pub fn prepare_for_calm(&mut self, hubs: &mut [Option<Hub>], env: &mut Env) {
        let Some(hub) = any_current(hubs, env) else { return };
        let mut changes = if env.random.percent(70) { self.tidy(&hub.fleet, env) } else { Vec::new() };
        for resource in &mut self.resources {
            let declaration = match env.random.index(4) {
                0 => continue,
                1 => resource.put_new_revision(env),
                _ => resource.put_unattended(&mut env.random),
            };
            if outrigger_state::check_declaration(&hub.fleet, &source(), &declaration).is_ok() {
                changes.push(declare(declaration));
            }
        }
        send(changes, hub, env);
    }

    /// What an admin does each second: finish replacing a hub, and give restored hubs what they wait for.
    pub fn keep_up(&mut self, hubs: &mut [Option<Hub>], env: &mut Env) {
        let Some(hub) = any_current(hubs, env) else { return };
        let mut changes = admin::hub_changes(hub, env);
        if hub.fleet.recovery.is_some() {
            changes.extend(self.declare_all(&hub.fleet, env));
        }
        send(changes, hub, env);
    }

    /// One edit or order, if the hub's checks let it through.
    fn meddle(&mut self, hub: &Hub, env: &mut Env) -> Vec<Change> {
        let fleet = &*hub.fleet;
        let app = env.random.index(self.resources.len());
        let (change, count) = match env.random.index(3) {
            0 => {
                let declaration = self.resources[app].edit(fleet, env);
                let checked = outrigger_state::check_declaration(fleet, &source(), &declaration);
                (checked.map(|()| declare(declaration)).map_err(|error| error.to_string()), Count::Edit)
            }
            1 => (orders::choose_move(app, hub, env), Count::Order),
            _ => (orders::choose_control(app, hub, env), Count::Control),
        };
        match &change {
            Ok(_) => env.counts.note(count),
            Err(reason) => {
                env.counts.note(Count::Refusal);
                env.tell(format_args!("refused: {reason}"));
            }
        }
        change.into_iter().collect()
    }

    /// What is needed for every app to be declared, with a revision that works, and free to be placed.
    fn tidy(&mut self, fleet: &Fleet, env: &mut Env) -> Vec<Change> {
        let lift = |id| Change::Control { control: Control::Cancel(id), reason: String::new() };
        let lifts = fleet.holds.iter().map(|hold| lift(hold.issued.id));
        let orders = [orders::fence(fleet, env), orders::accept_data_loss(fleet, env)];
        lifts.chain(orders.into_iter().flatten()).chain(self.declare_all(fleet, env)).collect()
    }

    fn declare_all(&mut self, fleet: &Fleet, env: &mut Env) -> Vec<Change> {
        let mut changes = Vec::new();
        for (at, name) in env.truth.layout.clusters.iter().enumerate() {
            if !fleet.members.contains_key(name) {
                changes.push(declare(Declaration::PutMember {
                    name: name.clone(),
                    member: env.truth.layout.member(at),
                }));
            }
            if !fleet.agents.contains_key(name) {
                changes.push(orders::rejoin(name, fleet, env.now));
            }
        }
        for resource in &mut self.resources {
            let app = fleet.apps.get(&resource.id);
            let is_halted = app.is_some_and(|app| app.plan.rollout.is_halted(&app.revision));
            let needs_putting = app.is_none_or(|app| {
                app.claim == Claim::Unclaimed
                    || (app.claim == Claim::Declared && (is_halted || is_broken(&app.revision)))
            });
            // Restored hubs may hold no revision that can start, and a new one would wait for a backup for ever.
            let blocks_its_fix = app.is_some_and(|app| {
                app.plan
                    .lifecycle
                    .upgrade
                    .as_ref()
                    .is_some_and(|upgrade| matches!(upgrade.stage, Stage::BackUp { .. }))
                    && fleet.no_usable_revision(app).is_some()
                    && app.plan.published().all(|(_, site)| site.overdue)
            });
            if blocks_its_fix {
                resource.remove_migrate_hook();
            }
            let is_worth_a_retry = is_halted && app.is_some_and(|app| !is_broken(&app.revision));
            if is_worth_a_retry && !blocks_its_fix && env.random.percent(50) {
                let control = Control::RetryRollout(resource.id.clone());
                changes.push(Change::Control { control, reason: String::new() });
            } else if needs_putting || blocks_its_fix {
                changes.push(declare(resource.put_mended(is_halted, env.now)));
            }
        }
        changes
    }
}

fn any_current<'a>(hubs: &'a mut [Option<Hub>], env: &mut Env) -> Option<&'a mut Hub> {
    let at = env.random.index(hubs.len());
    let hub = hubs[at].as_mut().filter(|_| !env.truth.process(Node::Hub(at)).stopped.is_on)?;
    hub.is_current(env).then_some(hub)
}

fn send(changes: Vec<Change>, hub: &mut Hub, env: &mut Env) {
    for change in changes {
        if matches!(change, Change::Control { control: Control::RetryRollout(_), .. }) {
            env.counts.note(Count::Retry);
        }
        // As in the hub, only an operator's own writes carry a request id.
        let is_declaration = matches!(change, Change::Declare { .. });
        let request_id = (!is_declaration).then(|| format!("{:x}", env.random.any()));
        hub.commit(&Command { time: WallTime(env.now), actor: "user sim".into(), request_id, change }, env);
    }
}

fn declare(declaration: Declaration<outrigger_state::Revision>) -> Change {
    Change::Declare { source: source(), declaration }
}
