//! Whether this member could run an app as its active site. `docs/preflight.md` lists what is checked.
//!
//! It writes only the app's namespaces, without which the API server refuses a dry run, and the pods that
//! pull images.

mod admission;
mod answer;
mod certificates;
mod constraints;
mod front_doors;
mod image_name;
mod images;
mod limit_range;
mod objects;
mod pod_set;
mod pull;
mod pull_pod;
mod pull_pods;
mod pvcs;
mod quota;
mod references;
mod scheduling;
mod shared;
mod spread;
mod takeover;
#[cfg(test)]
pub mod tests;
mod usage;

use std::sync::Arc;

use outrigger_model::session::Preflight;

use self::{admission::Admitted, images::Pulls, takeover::Takeover};
pub use self::{answer::Answer, shared::Shared};
use crate::apply::RenderInput;
use crate::member::ApiError;

/// Checks one app again and again. Dropping it has its pull pods deleted.
pub struct Checker {
    shared: Arc<Shared>,
    admitted: Admitted,
    pulls: Pulls,
}

impl Checker {
    pub fn new(shared: Arc<Shared>) -> Self {
        Self { shared, admitted: Admitted::default(), pulls: Pulls::default() }
    }

    /// Unless the app is running here, `render_input` has no Secrets' contents.
    pub async fn check(&mut self, asked: &Preflight, render_input: RenderInput<'_>) -> Answer {
        let mut answer = Answer::default();
        if let Err(error) = self.look_for_obstacles(asked, render_input, &mut answer).await {
            answer.add_error(error);
            self.pulls.stop();
        }
        answer
    }

    /// Each stage is reached only if those before it found no problem, so that one fault is named once.
    async fn look_for_obstacles(
        &mut self,
        asked: &Preflight,
        render_input: RenderInput<'_>,
        answer: &mut Answer,
    ) -> Result<(), ApiError> {
        let shared = &*self.shared;
        let member = &*shared.member;
        let mut takeover = Takeover::render(member, asked, render_input).await?;
        objects::dry_run(member, render_input, &mut takeover).await?;
        references::check(shared, &takeover, answer).await?;
        front_doors::check(member, &takeover, answer).await?;
        answer.certificates = certificates::read(member, &takeover, answer).await?;
        if answer.has_problem() || member.is_simulated() {
            self.pulls.stop();
            return Ok(());
        }

        let nodes = shared.nodes();
        let nodes = nodes.as_deref();
        let mut sets = pod_set::due(&takeover, &shared.view.borrow(), nodes)?;
        self.admitted.dry_run(shared, &takeover, &mut sets, answer).await?;
        let claims = pvcs::check(shared, &takeover, &sets, answer).await?;
        quota::check(shared, &takeover, &sets, &claims, answer).await?;
        if !asked.ignores_capacity {
            scheduling::check(member, &takeover, &sets, nodes, answer);
        }
        if answer.has_problem() {
            self.pulls.stop();
            return Ok(());
        }
        self.pulls.advance(shared, &takeover, &sets, nodes, answer).await
    }
}
