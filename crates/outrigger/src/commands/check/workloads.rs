//! Which of Outrigger's parts a cluster has, how each is set up, and whether it runs.

use outrigger_manifests::{items, text};
use serde_json::Value;

use super::finding::{
    Finding,
    Outcome::{Failed, Passed},
};

const COMPONENT: &str = "app.kubernetes.io/component";

/// A Deployment or a StatefulSet.
pub struct Workload<'a>(pub &'a Value);

impl Workload<'_> {
    pub fn name(&self) -> &str {
        text(&self.0["metadata"]["name"])
    }

    pub fn component(&self) -> &str {
        text(&self.0["metadata"]["labels"][COMPONENT])
    }

    pub fn account(&self) -> &str {
        self.0["spec"]["template"]["spec"]["serviceAccountName"].as_str().unwrap_or("default")
    }

    /// Whether it watches this cluster's resources.
    pub fn is_source(&self) -> bool {
        self.words().any(|word| word == "--source-kubernetes")
    }

    pub fn flag(&self, name: &str) -> Option<&str> {
        self.words().skip_while(|word| *word != name).nth(1)
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        let variable = self.of_containers("env").find(|variable| variable["name"] == name)?;
        variable["value"].as_str().filter(|value| !value.is_empty())
    }

    fn words(&self) -> impl Iterator<Item = &str> {
        self.of_containers("args").flat_map(|argument| text(argument).splitn(2, '='))
    }

    fn of_containers(&self, list: &'static str) -> impl Iterator<Item = &Value> {
        items(&self.0["spec"]["template"]["spec"]["containers"]).iter().flat_map(move |one| items(&one[list]))
    }
}

pub fn judge(context: &str, namespace: &str, workloads: &[Workload], pods: &[Value]) -> Vec<Finding> {
    if workloads.is_empty() {
        let advice = format!("{namespace} has no part of Outrigger; install one, or pass --namespace");
        return vec![Finding::new("pods", context, Failed, advice)];
    }
    Vec::from_iter(workloads.iter().map(|workload| {
        let [wanted, ready] = [&workload.0["spec"]["replicas"], &workload.0["status"]["readyReplicas"]]
            .map(|count| count.as_u64().unwrap_or(0));
        let (subject, count) =
            (format!("{context} {}", workload.name()), format!("{ready} of {wanted} are ready"));
        if ready >= wanted.max(1) {
            return Finding::new("pods", subject, Passed, count);
        }
        let own = pods.iter().filter(|pod| pod["metadata"]["labels"][COMPONENT] == workload.component());
        let cause = own.filter_map(obstacle).next().map(|reason| format!(" ({reason})")).unwrap_or_default();
        let advice = format!("{count}{cause}; see `kubectl --context {context} -n {namespace} events`");
        Finding::new("pods", subject, Failed, advice)
    }))
}

/// A word, such as ImagePullBackOff or Unschedulable.
fn obstacle(pod: &Value) -> Option<&str> {
    let waits =
        items(&pod["status"]["containerStatuses"]).iter().map(|container| &container["state"]["waiting"]);
    let unmet = items(&pod["status"]["conditions"]).iter().filter(|condition| condition["status"] == "False");
    waits.chain(unmet).find_map(|state| state["reason"].as_str())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_part_passes_only_with_all_its_pods_ready() {
        let metadata = json!({"name": "outrigger-relay", "labels": {COMPONENT: "relay"}});
        let waiting = json!({"containerStatuses": [{"state": {"waiting": {"reason": "ImagePullBackOff"}}}]});
        let pods = [json!({"metadata": metadata, "status": waiting})];
        for (wanted, ready, result, words) in
            [(2, 2, Passed, "2 of 2"), (2, 1, Failed, "ImagePullBackOff"), (0, 0, Failed, "0 of 0")]
        {
            let object = json!({"metadata": metadata, "spec": {"replicas": wanted}, "status": {"readyReplicas": ready}});
            let found = &judge("eu", "system", &[Workload(&object)], &pods)[0];
            assert!(found.result == result && found.message.contains(words), "{found:?}");
        }
        assert_eq!(judge("eu", "system", &[], &[])[0].result, Failed);
    }
}
