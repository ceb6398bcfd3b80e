//! When a region's loss concerns thousands of apps, those whose traffic must move are decided first.
//!
//! The rest would only record that sites are unobserved and replace standbys, and all of that would be planned,
//! committed and applied ahead of the moves.

use std::time::Duration;

use outrigger_model::{App, Moment};

use crate::timers::Since;

/// With no more apps than this, a round is quick anyway.
pub const CROWD: usize = 1000;
/// From the first failed probe until well after its verdict, on the default timers.
const LONGEST: Duration = Duration::from_secs(5);

/// How things stand with the sites that an app's DNS points at.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stake {
    None,
    /// The last probes of one have all failed, and a verdict may follow.
    Faltering,
    /// One had failed already, and is kept for want of a better. The others do not wait for that to end.
    Stranded,
    Failed,
}

#[derive(Debug, Default)]
pub struct Rush {
    crowded: Since,
    /// While it is on, the lowest priority of an app whose traffic is at stake.
    lowest: Option<i32>,
    /// The last round decided every move that was in sight.
    has_debt: bool,
}

impl Rush {
    pub fn is_on(&self) -> bool {
        self.lowest.is_some()
    }

    /// Takes the priority and the stake of each app that is due or put off.
    pub fn weigh(&mut self, apps: &[(i32, Stake)], now: Moment) {
        let at_stake = apps.iter().filter(|(_, stake)| matches!(stake, Stake::Faltering | Stake::Failed));
        let lowest = at_stake.map(|(priority, _)| *priority).min().filter(|_| apps.len() > CROWD);
        let is_spent = self.crowded.has_held(lowest.is_some(), LONGEST, now);
        self.lowest = lowest.filter(|_| !is_spent);
        self.has_debt = self.is_on() && apps.iter().all(|(_, stake)| *stake != Stake::Faltering);
    }

    /// Whether this round is for the apps that were put off, ahead of a second look at those that have just moved.
    pub fn take_debt(&mut self) -> bool {
        std::mem::take(&mut self.has_debt)
    }

    pub fn puts_off(&self, app: &App, stake: Stake) -> bool {
        stake < Stake::Stranded && self.may_put_off(app)
    }

    /// Room goes by priority, so an app is never put off for a lower one. Nor is one with steps under way,
    /// whose timers must see every change.
    pub fn may_put_off(&self, app: &App) -> bool {
        let plan = &app.plan;
        self.lowest.is_some_and(|lowest| app.spec.priority <= lowest)
            && (app.order.is_none() && app.spec.hooks.is_empty() && app.spec.single_writer.is_none())
            && (plan.rollout.trial.is_none() && plan.shift.is_none() && plan.cron.is_none())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_takes_a_crowd_and_traffic_at_stake_and_does_not_last() {
        let mut rush = Rush::default();
        for (name, others, stake, millis, expected) in [
            ("a small crowd", CROWD - 1, Stake::Failed, 0, false),
            ("nothing at stake", CROWD, Stake::None, 0, false),
            ("one app has nowhere to go", CROWD, Stake::Stranded, 0, false),
            ("a verdict is near", CROWD, Stake::Faltering, 1000, true),
            ("just within the limit", CROWD, Stake::Failed, 5999, true),
            ("at the limit", CROWD, Stake::Faltering, 6000, false),
        ] {
            let apps = [vec![(0, Stake::None); others], vec![(0, stake)]].concat();
            rush.weigh(&apps, Moment(Duration::from_millis(millis)));
            assert_eq!(rush.is_on(), expected, "{name}");
        }
    }
}
