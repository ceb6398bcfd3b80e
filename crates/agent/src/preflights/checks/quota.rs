//! Whether the ResourceQuotas allow all that a takeover would add. A dry run asks about one object only.

use std::collections::{BTreeMap, BTreeSet};

use outrigger_manifests::{Amounts, add_amounts, amounts, format_amount, subtract_amounts, text};
use outrigger_model::listed;
use serde_json::Value;

use super::{
    answer::Answer,
    pod_set::{self, PodSet},
    pull_pod,
    pvcs::NewPvcs,
    shared::Shared,
    takeover::Takeover,
    usage,
};
use crate::{
    member::{ApiError, Live, Selector, workload_of},
    object::ObjectRef,
};

/// What a takeover adds to one namespace.
struct Demand<'a> {
    takeover: &'a Takeover<'a>,
    namespace: &'a str,
    sets: &'a [PodSet<'a>],
    claims: &'a [NewPvcs],
}

pub async fn check(
    shared: &Shared,
    takeover: &Takeover<'_>,
    sets: &[PodSet<'_>],
    claims: &[NewPvcs],
    answer: &mut Answer,
) -> Result<(), ApiError> {
    let keys = takeover.absent.keys().chain(sets.iter().map(PodSet::key));
    let namespaces = BTreeSet::from_iter(keys.map(|key| key.namespace.as_str()));
    for namespace in namespaces.into_iter().filter(|namespace| !namespace.is_empty()) {
        match (Demand { takeover, namespace, sets, claims }).problems(shared).await {
            Ok(problems) => problems.into_iter().for_each(|problem| answer.add_problem(problem)),
            Err(ApiError::Rejected(_)) => answer.add_unknown(format!(
                "its agent may not list the ResourceQuotas and pods in {namespace}; upgrade its chart"
            )),
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

impl Demand<'_> {
    async fn problems(&self, shared: &Shared) -> Result<Vec<String>, ApiError> {
        let refused =
            self.sets.iter().find(|set| set.key().namespace == self.namespace && set.quota_refusal.is_some());
        let quotas = shared.list("ResourceQuota", self.namespace).await?;
        if refused.is_none() && self.shortages(&quotas, None).is_empty() {
            return Ok(Vec::new());
        }

        // It seems not to fit. That is worth two lists of its own, to count what the app's pods would give back.
        let [of_quotas, of_pods] =
            ["ResourceQuota", "Pod"].map(|kind| ObjectRef::new("v1", kind, self.namespace, ""));
        let (quotas, mut pods) = tokio::try_join!(
            shared.member.list(&of_quotas, Selector::All),
            shared.member.list(&of_pods, Selector::All)
        )?;
        pods.retain(|pod| !matches!(text(&pod.0["status"]["phase"]), "Succeeded" | "Failed"));
        let mut problems = self.shortages(&quotas, Some(&pods));
        if let Some(set @ PodSet { quota_refusal: Some(cause), .. }) = refused
            && problems.is_empty()
            && set.added(pods_of(set, &pods).len() as u64) > 0
            && !self.sets.iter().any(|set| set.is_replaced && set.existing > 0)
            && !pods.iter().any(|pod| self.is_passing(pod))
        {
            problems
                .push(format!("the pods of {} would be refused: {cause}; raise that quota", set.owner.title));
        }
        Ok(problems)
    }

    /// A pod of the app's that will soon end by itself.
    fn is_passing(&self, pod: &Live) -> bool {
        let is_of_own_job =
            workload_of(&pod.0["metadata"]).is_some_and(|job| pod_set::is_own_job(self.takeover, &job));
        is_of_own_job || pull_pod::is_one(&pod.0)
    }

    /// Without the namespace's `pods`, none of them is taken to make way.
    fn shortages(&self, live: &[Live], pods: Option<&[Live]>) -> Vec<String> {
        // The revision's own quotas will have the limits that it gives them.
        let mut quotas = BTreeMap::new();
        for Live(quota) in live {
            quotas.insert(text(&quota["metadata"]["name"]), (quota, amounts(&quota["status"]["used"])));
        }
        for own in self.takeover.of_kind("ResourceQuota", self.namespace) {
            quotas.entry(own.key().name.as_str()).or_insert((&own.body, Amounts::new())).0 = &own.body;
        }
        let mut shortages = Vec::new();
        for (name, (quota, used)) in quotas {
            let hard = amounts(&quota["spec"]["hard"]);
            for group in pod_set::concurrent(self.sets) {
                let growth = self.growth(quota, &group, pods);
                let mut exceeded = Vec::new();
                for (resource, &limit) in &hard {
                    let more = growth.get(resource).copied().unwrap_or_default();
                    if more > 0
                        && more.saturating_add(used.get(resource).copied().unwrap_or_default()) > limit
                    {
                        exceeded.push(format!("{resource}={}", format_amount(resource, limit)));
                    }
                }
                if !exceeded.is_empty() {
                    shortages.push(format!(
                        "a takeover would exceed quota {name} in {}, limited: {}; raise that ResourceQuota",
                        self.namespace,
                        listed(exceeded)
                    ));
                    break;
                }
            }
        }
        shortages
    }

    /// How much more the quota would be charged while these sets run.
    fn growth(&self, quota: &Value, group: &[&PodSet<'_>], pods: Option<&[Live]>) -> Amounts {
        let mut growth = Amounts::new();
        let mut leaving = Vec::from_iter(pods.into_iter().flatten().filter(|pod| self.is_passing(pod)));
        for set in group.iter().filter(|set| set.key().namespace == self.namespace) {
            let own = pods_of(set, pods.unwrap_or_default());
            let existing = if pods.is_some() { own.len() as u64 } else { set.existing };
            if usage::counts_pod(quota, &set.pod) {
                add_amounts(&mut growth, &usage::of_pod(&set.pod), set.added(existing));
            }
            leaving.extend(own.into_iter().take(set.removed(existing) as usize));
        }
        for Live(pod) in leaving {
            if usage::counts_pod(quota, pod) {
                subtract_amounts(&mut growth, &usage::of_pod(pod));
            }
        }
        if usage::has_scopes(quota) {
            return growth;
        }
        for claims in
            self.claims.iter().filter(|claims| claims.claim["metadata"]["namespace"] == self.namespace)
        {
            add_amounts(&mut growth, &usage::of_claim(&claims.claim), claims.count);
        }
        for (key, object) in &self.takeover.absent {
            if key.namespace == self.namespace && !key.is("", "Pod") && !key.is("", "PersistentVolumeClaim") {
                add_amounts(&mut growth, &usage::of_object(key, object), 1);
            }
        }
        growth
    }
}

/// A Job's pod is no head start, since the Job would be run anew.
fn pods_of<'a>(set: &PodSet<'_>, pods: &'a [Live]) -> Vec<&'a Live> {
    let is_own =
        |pod: &&Live| !set.key().is_job() && workload_of(&pod.0["metadata"]).as_ref() == Some(set.key());
    pods.iter().filter(is_own).collect()
}
