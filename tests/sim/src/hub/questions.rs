//! What a hub works out for an operator from its own state and its own agents' reports.

use outrigger_model::traffic::Pins;
use outrigger_model::{Region, WallTime};
use outrigger_planner::{Forecast, Inputs};

use super::Hub;
use crate::env::Env;

impl Hub {
    pub fn with_inputs<Answer>(&self, env: &Env, ask: impl FnOnce(Inputs<'_>) -> Answer) -> Answer {
        let (own_name, now) = (&env.truth.layout.hubs[self.at], self.clock.read(env.now));
        ask(self.liveness.planner_input(&self.fleet, own_name, now).with(&self.fleet, WallTime(env.now)))
    }

    pub fn what_if(&self, lost: &Region, env: &Env) -> Forecast {
        self.with_inputs(env, |inputs| outrigger_planner::what_if(inputs, lost, &Pins::default()))
    }
}
