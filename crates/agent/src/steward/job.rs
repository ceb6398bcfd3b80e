//! A hook as a Job, and what that Job and its pods say of how it ended. Pure.

use std::time::Duration;

use outrigger_manifests::{items, text};
use outrigger_model::{AppId, HookCall};
use serde_json::{Value, json};

use crate::{
    member::Live,
    object::{ObjectRef, derived_name},
};

/// Lets the agent read a late pod's log before Kubernetes deletes that pod.
const DEADLINE_GRACE_SECONDS: u64 = 10;
const MAX_TAIL_BYTES: usize = 600;

pub fn name(app: &AppId, call: &HookCall) -> String {
    derived_name(app, &format!("{}-{}", call.hook, call.epoch))
}

pub fn reference(app: &AppId, name: &str) -> ObjectRef {
    ObjectRef::new("batch/v1", "Job", app.namespace(), name)
}

pub fn manifest(app: &AppId, call: &HookCall) -> Result<Value, String> {
    let mut spec: Value = serde_json::from_str(&call.spec.job).map_err(|_| "its Job is not JSON")?;
    let pod = spec
        .pointer_mut("/template/spec")
        .and_then(Value::as_object_mut)
        .ok_or("its Job has no template.spec")?;
    pod.entry("restartPolicy").or_insert("Never".into());
    let lists =
        pod.iter_mut().filter(|(field, _)| ["containers", "initContainers"].contains(&field.as_str()));
    for container in
        lists.filter_map(|(_, list)| list.as_array_mut()).flatten().filter_map(Value::as_object_mut)
    {
        // Ours come first, so that the template's own can refer to them.
        let ours = call.environment.iter().map(|(name, value)| json!({"name": name, "value": value}));
        let theirs = container.get("env").map_or(&[][..], items).iter();
        let theirs = theirs.filter(|variable| !call.environment.contains_key(text(&variable["name"])));
        container.insert("env".into(), ours.chain(theirs.cloned()).collect());
    }
    let fields = spec.as_object_mut().ok_or("its Job is not a map")?;
    fields.entry("backoffLimit").or_insert(0.into());
    fields.insert(
        "activeDeadlineSeconds".into(),
        (call.spec.timeout.as_secs() + DEADLINE_GRACE_SECONDS).into(),
    );
    // The Job is what tells a restarted agent that the hook has run.
    fields.remove("ttlSecondsAfterFinished");
    let labels = json!({"outrigger.dev/hook": call.hook.to_string()});
    let metadata = json!({"name": name(app, call), "namespace": app.namespace(), "labels": labels});
    Ok(json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec}))
}

/// `None` while it runs. A pod's own end counts, since the Job controller takes a second or two to notice it.
pub fn has_passed(job: &Live, pods: &[Live]) -> Option<bool> {
    let holds = |kind: &str| {
        items(&job.0["status"]["conditions"]).iter().any(|one| one["type"] == kind && one["status"] == "True")
    };
    let count = |phase: &str| pods.iter().filter(|pod| pod.0["status"]["phase"] == phase).count() as u64;
    let (spec, is_finished) = (&job.0["spec"], count("Succeeded") + count("Failed") == pods.len() as u64);
    if holds("Complete") || (is_finished && count("Succeeded") >= spec["completions"].as_u64().unwrap_or(1)) {
        Some(true)
    } else {
        let is_spent = is_finished
            && spec["podFailurePolicy"].is_null()
            && count("Failed") > spec["backoffLimit"].as_u64().unwrap_or(0);
        (holds("Failed") || is_spent).then_some(false)
    }
}

/// Why it has not passed, and the pod and container whose log may say more.
pub fn cause<'a>(job: &Live, pods: &'a [Live]) -> (String, Option<(&'a str, &'a str)>) {
    let Some(Live(pod)) = pods.iter().max_by_key(|pod| text(&pod.0["metadata"]["creationTimestamp"])) else {
        let said = items(&job.0["status"]["conditions"]).last().map(|condition| text(&condition["message"]));
        return (said.unwrap_or("its Job has no pod; see that Job's events").to_owned(), None);
    };
    let status = &pod["status"];
    let containers =
        || items(&status["initContainerStatuses"]).iter().chain(items(&status["containerStatuses"]));
    let of = |container: &'a Value| Some((text(&pod["metadata"]["name"]), text(&container["name"])));
    let exit_code =
        |container: &Value| container["state"]["terminated"]["exitCode"].as_i64().filter(|code| *code != 0);
    if let Some((container, code)) = containers().find_map(|one| Some((one, exit_code(one)?))) {
        (format!("exit code {code}"), of(container))
    } else if let Some(container) = containers().find(|one| !one["state"]["running"].is_null()) {
        ("it was still running".to_owned(), of(container))
    } else {
        let waiting = containers().find_map(|one| one["state"]["waiting"]["reason"].as_str());
        (format!("its pod did not start: {}", waiting.unwrap_or("it was not scheduled")), None)
    }
}

/// The pod that succeeded, and its first container.
pub fn succeeded(pods: &[Live]) -> Option<(&str, &str)> {
    let Live(pod) = pods.iter().find(|pod| pod.0["status"]["phase"] == "Succeeded")?;
    Some((text(&pod["metadata"]["name"]), text(&pod["spec"]["containers"][0]["name"])))
}

/// The answer of a `lag` hook: the last line of its log, in seconds.
pub fn lag_in(log: &str) -> Result<Duration, String> {
    let line = log.lines().map(str::trim).rfind(|line| !line.is_empty()).unwrap_or_default();
    let seconds = line.strip_suffix('s').unwrap_or(line).parse().ok();
    // A negative number is refused too: Redis and others use -1 for a link that is down.
    let lag = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    lag.ok_or_else(|| {
        format!(
            "the last line of its log must be a number of seconds, such as 0 or 2.5, and is {:?}",
            tail(line)
        )
    })
}

/// One short line, which holds nothing that a terminal would obey.
pub fn tail(log: &str) -> String {
    let lines = Vec::from_iter(log.lines().map(str::trim).filter(|line| !line.is_empty()));
    let line = lines.join(" | ").replace(char::is_control, " ");
    line[line.ceil_char_boundary(line.len().saturating_sub(MAX_TAIL_BYTES))..].to_owned()
}

#[cfg(test)]
mod tests {
    use outrigger_model::{Hook, HookSpec};

    use super::*;

    #[test]
    fn a_job_gets_its_variables_and_a_deadline_and_outlives_its_end() {
        let job = json!({"ttlSecondsAfterFinished": 0, "template": {"spec": {"containers": [{"env": [{"name": "A"}]}]}}});
        let spec = HookSpec { job: job.to_string().into(), timeout: Duration::from_secs(60) };
        let environment = [("OUTRIGGER_EPOCH".to_owned(), "7".to_owned())].into();
        let call = HookCall {
            hook: Hook::TestRestore,
            epoch: outrigger_model::HookEpoch(99_999_999_999),
            spec,
            environment,
        };
        let made = manifest(&format!("shop/{}.b", "a".repeat(63)).parse().unwrap(), &call).unwrap();
        let env = json!([{"name": "OUTRIGGER_EPOCH", "value": "7"}, {"name": "A"}]);
        let pod = json!({"restartPolicy": "Never", "containers": [{"env": env}]});
        assert_eq!(
            made["spec"],
            json!({"activeDeadlineSeconds": 70, "backoffLimit": 0, "template": {"spec": pod}})
        );
        assert!(text(&made["metadata"]["name"]).len() <= 57, "{}", made["metadata"]["name"]);
    }

    #[test]
    fn a_job_has_failed_only_when_no_try_is_left() {
        let pod = |phase: &&str| Live(json!({"status": {"phase": phase}}));
        let cases: [(u32, &[&str], _); 5] = [
            (0, &[], None),
            (0, &["Running"], None),
            (0, &["Failed"], Some(false)),
            (1, &["Failed"], None),
            (1, &["Failed", "Succeeded"], Some(true)),
        ];
        for (retries, phases, expected) in cases {
            let job = Live(json!({"spec": {"backoffLimit": retries}}));
            assert_eq!(
                has_passed(&job, &Vec::from_iter(phases.iter().map(pod))),
                expected,
                "{retries} {phases:?}"
            );
        }
    }

    #[test]
    fn a_lag_is_the_last_line_and_anything_but_seconds_is_no_answer() {
        for (log, millis) in [("0\n", 0), ("connecting\n 2.5 \r\n\n", 2500), ("45s", 45_000)] {
            assert_eq!(lag_in(log), Ok(Duration::from_millis(millis)), "{log:?}");
        }
        for log in ["", "0\nERROR", "-1", "NULL", "NaN", "inf", "5ms", "00:00:01"] {
            assert!(lag_in(log).unwrap_err().contains("a number of seconds"), "{log:?}");
        }
    }

    #[test]
    fn a_log_is_cut_to_its_end_and_stays_text() {
        assert_eq!(tail("one\n\n\x1b[2Jtwo\r\n"), "one |  [2Jtwo");
        assert!(tail(&format!("{}end", "é".repeat(1000))).ends_with("éend"));
    }
}
