//! What the planner has decided for one app.

mod backup;
mod cron;
mod data;
mod decision;
mod failover;
mod former_route;
mod rollout;
mod route_edit;
mod sites;
mod writer;

pub use self::{
    backup::*, cron::*, data::*, decision::*, failover::*, former_route::*, rollout::*, route_edit::*,
    sites::*, writer::*,
};
