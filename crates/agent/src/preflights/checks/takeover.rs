//! What would be in the member after a takeover, beside what is there now.

use std::collections::{BTreeMap, BTreeSet};

use outrigger_manifests::{Need, is_provided};
use outrigger_model::session::{Preflight, SiteCopy};
use outrigger_model::{FencingToken, Hook, HookCall, HookEpoch, Shape, WriterRole};
use serde_json::Value;

use crate::{
    apply::{RenderInput, check_pods, manifest::Manifest, pass::verdict, prepare::Placed},
    hook_runner::hook_job,
    member::{ApiError, Member},
    object::ObjectKey,
};

pub struct Takeover<'a> {
    pub asked: &'a Preflight,
    /// The objects of an active site.
    pub manifests: Vec<Manifest>,
    pub hooks: Vec<(Hook, Manifest)>,
    /// The objects of a standby. Empty where the app does not run.
    pub standby: BTreeMap<ObjectKey, Value>,
    /// The objects that do not exist yet, with the defaults that a dry run gave them. The dry run fills it.
    pub absent: BTreeMap<ObjectKey, Value>,
    /// The namespaces that lack labels of the revision's until it is applied. The dry run fills it.
    pub unlabelled: BTreeSet<String>,
    is_stopped_writer: bool,
}

impl<'a> Takeover<'a> {
    pub async fn render(
        member: &dyn Member,
        asked: &'a Preflight,
        render_input: RenderInput<'_>,
    ) -> Result<Self, ApiError> {
        let mut active = asked.copy.clone();
        if let Some(writer) = &render_input.bundle.directions.writer {
            // A writer's pod is tried as it would run, with its guard. Neither the token nor the key is used.
            active.shape.writer_role =
                Some(WriterRole::Write { token: FencingToken(0), is_guarded: writer.has_lease });
            active.lease_key = Some(String::new());
        }
        let Placed { manifests, mut unserved } =
            RenderInput { copy: &active, ..render_input }.place(member).await?;
        // The revision brings the CRDs of these.
        unserved.retain(|(_, error)| matches!(error, ApiError::Rejected(_)));
        verdict(&unserved)?;

        let mut standby = BTreeMap::new();
        if asked.is_running {
            let shape = Shape { as_standby: true, ..Shape::default() };
            let copy = SiteCopy { shape, ..asked.copy.clone() };
            let placed = RenderInput { copy: &copy, ..render_input }.place(member).await?;
            standby.extend(placed.manifests.into_iter().map(|manifest| (manifest.object.key, manifest.body)));
        }
        let hooks = hook_jobs(asked).map_err(ApiError::Rejected)?;
        let is_stopped_writer =
            render_input.bundle.directions.writer.as_ref().is_some_and(|writer| !writer.has_replicas);
        let (absent, unlabelled) = (BTreeMap::new(), BTreeSet::new());
        Ok(Self { asked, manifests, hooks, standby, absent, unlabelled, is_stopped_writer })
    }

    pub fn home(&self) -> &str {
        self.asked.app.namespace()
    }

    /// Whether probes show that the app's routes work here. A stopped writer has nothing to probe.
    pub fn is_probed(&self) -> bool {
        self.asked.is_running && !self.is_stopped_writer
    }

    pub fn find(&self, key: &ObjectKey) -> Option<&Manifest> {
        self.manifests.iter().find(|manifest| manifest.key() == key)
    }

    /// The revision's objects of a kind in the core group.
    pub fn of_kind(&self, kind: &str, namespace: &str) -> Vec<&Manifest> {
        let is_wanted =
            |manifest: &&Manifest| manifest.key().is("", kind) && manifest.key().namespace == namespace;
        self.manifests.iter().filter(is_wanted).collect()
    }

    /// Whether the revision has that Secret, or an object that leads to it.
    pub fn brings_secret(&self, namespace: &str, name: &str) -> bool {
        let need = Need { api_version: "v1", kind: "Secret", namespace: namespace.into(), name: name.into() };
        let provides =
            |manifest: &Manifest| is_provided(std::slice::from_ref(&manifest.body), &need, self.home());
        self.manifests.iter().any(provides)
    }
}

fn hook_jobs(asked: &Preflight) -> Result<Vec<(Hook, Manifest)>, String> {
    let mut jobs = Vec::new();
    for (&hook, spec) in &asked.hooks {
        // No site waits for these on its way to serving.
        if matches!(hook, Hook::PreDelete | Hook::TestRestore) {
            continue;
        }
        let call = HookCall { hook, epoch: HookEpoch(0), spec: spec.clone(), environment: BTreeMap::new() };
        let title = format!("the {hook} hook");
        let body = hook_job(&asked.app, &call).map_err(|cause| format!("{title}: {cause}"))?;
        check_pods(&asked.app, &asked.copy, &title, &body)?;
        jobs.push((hook, Manifest { title, ..Manifest::read(&asked.app, 0, body)? }));
    }
    Ok(jobs)
}
