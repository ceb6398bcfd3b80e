//! The pull of one image to one node, from one check to the next.

use std::time::Duration;

use outrigger_model::AppId;
use tokio::time::Instant;

use super::{
    admission::without_pod_name,
    pull_pod::{self, Image, Progress},
    pull_pods::HeldPod,
};
use crate::member::{Actor, ApiError, Member, Write};

/// A node lists only its largest images, and perhaps under other names. For any other, only another pod can
/// show that it has not been collected. That pod asks no registry while the image is there.
pub const VERIFY_AFTER: Duration = Duration::from_secs(600);
/// A pod that takes longer than this is pulling the image anew.
const VERIFY_WITHIN: Duration = Duration::from_secs(20);
const FIRST_RETRY: Duration = Duration::from_secs(15);
const LONGEST_RETRY: Duration = Duration::from_secs(240);

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Outcome {
    #[default]
    NotYet,
    Pulled,
    /// In the kubelet's words.
    Failed(String),
    /// The API server did not take the pod.
    Refused(String),
}

#[derive(Default)]
pub struct Pull {
    /// It stands while the next pod is at work, so that the answer does not flap.
    pub outcome: Outcome,
    pod: Option<(HeldPod, Instant)>,
    next_try: Option<Instant>,
    failures: u32,
}

impl Pull {
    pub fn is_running(&self) -> bool {
        self.pod.is_some()
    }

    pub fn is_due(&self) -> bool {
        !self.is_running() && self.next_try.is_none_or(|at| at <= Instant::now())
    }

    pub fn stop(&mut self) {
        self.pod = None;
    }

    pub async fn start(
        &mut self,
        member: &dyn Member,
        app: &AppId,
        held: HeldPod,
        image: Image<'_>,
        node: Option<&str>,
        has_other_pulls: bool,
    ) -> Result<(), ApiError> {
        let mut refusal = String::new();
        for resources in pull_pod::sizes(image) {
            let pod = pull_pod::manifest(app, &held.object, image, node, &resources);
            match member.write(&Actor::Agent, &held.object, Write::Apply(&pod)).await {
                Ok(_) => {
                    tracing::info!(%app, image = image.name(), node, "pulling an image ahead of a failover");
                    self.pod = Some((held, Instant::now()));
                    return Ok(());
                }
                Err(ApiError::Rejected(cause)) => refusal = without_pod_name(&cause).to_owned(),
                Err(error) => return Err(error),
            }
        }
        // Other pull pods may fill a quota, and this one is tried again when those have gone.
        if !(has_other_pulls && refusal.contains("exceeded quota")) {
            self.fail(Outcome::Refused(refusal));
        }
        Ok(())
    }

    pub async fn follow(&mut self, member: &dyn Member) -> Result<(), ApiError> {
        let Some((held, started)) = &self.pod else { return Ok(()) };
        let age = started.elapsed();
        let found = member.get(&Actor::Agent, &held.object).await?;
        match found.map_or(Progress::Interrupted, |pod| pull_pod::progress(&pod.0)) {
            Progress::Pulled => {
                *self = Self {
                    outcome: Outcome::Pulled,
                    next_try: Some(Instant::now() + VERIFY_AFTER),
                    ..Self::default()
                };
            }
            Progress::Failed(cause) => self.fail(Outcome::Failed(cause)),
            Progress::Interrupted => self.fail(Outcome::NotYet),
            // The deadline in the pod does not run until it is scheduled.
            Progress::UnderWay if age.as_secs() > pull_pod::DEADLINE_SECONDS => self.fail(Outcome::NotYet),
            Progress::UnderWay if age > VERIFY_WITHIN && self.outcome == Outcome::Pulled => {
                self.outcome = Outcome::NotYet
            }
            Progress::UnderWay => {}
        }
        Ok(())
    }

    fn fail(&mut self, outcome: Outcome) {
        self.pod = None;
        self.next_try =
            Some(Instant::now() + LONGEST_RETRY.min(FIRST_RETRY * 2_u32.pow(self.failures.min(8))));
        self.failures = self.failures.saturating_add(1);
        // The first words are kept, since each failure quotes other ports and names.
        if std::mem::discriminant(&outcome) != std::mem::discriminant(&self.outcome) {
            self.outcome = outcome;
        }
    }
}
