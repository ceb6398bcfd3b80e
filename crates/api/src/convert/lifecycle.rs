//! From `singleWriter`, `hooks` and `backups` to the model, refusing what could not be kept.

use std::{collections::BTreeMap, time::Duration};

use outrigger_manifests::{Writer, items, text};
use outrigger_model::{
    ActiveCount, AppSpec, BackupPolicy, DataKind, Failback, Hook, HookSpec, SingleWriter, timers,
};
use serde_json::Value;

use super::{
    Invalid,
    content::target,
    duration::{duration, duration_between},
};
use crate::resources;

/// Hooks are part of the replicated state, and are sent with an agent's work.
const MAX_JOB_BYTES: usize = 32 << 10;
const LONGEST_MAX_AGE: Duration = Duration::from_secs(720 * 3600);

pub fn single_writer(given: &resources::SingleWriter) -> Result<(SingleWriter, Writer), Invalid> {
    let has_lease = given.fencing.as_deref() == Some("Lease");
    if given.lease.is_some() && !has_lease {
        return Err(Invalid::new("spec.singleWriter.lease", "does nothing unless fencing is Lease"));
    }
    let lease =
        duration("spec.singleWriter.lease", given.lease.as_deref(), Duration::from_secs(5), timers::LEASE)?;
    let has_replicas = given.standby.as_deref() == Some("Replica");
    let target = given.target.as_ref().map(|given| target("spec.singleWriter", given)).transpose()?;
    let writer = Writer { target, container: given.container.clone(), has_lease, has_replicas };
    Ok((SingleWriter { lease: has_lease.then_some(lease), has_replicas }, writer))
}

pub fn hooks(given: resources::Hooks) -> Result<BTreeMap<Hook, HookSpec>, Invalid> {
    let all = [
        (Hook::Demote, given.demote),
        (Hook::Verify, given.verify),
        (Hook::Promote, given.promote),
        (Hook::Backup, given.backup),
        (Hook::Restore, given.restore),
        (Hook::TestRestore, given.test_restore),
        (Hook::Disconnect, given.disconnect),
        (Hook::Migrate, given.migrate),
        (Hook::Reconnect, given.reconnect),
        (Hook::PreDelete, given.pre_delete),
        (Hook::Lag, given.lag),
    ];
    all.into_iter()
        .filter_map(|(hook, given)| Some(one_hook(hook, given?).map(|spec| (hook, spec))))
        .collect()
}

fn one_hook(hook: Hook, resources::Hook { mut job, timeout }: resources::Hook) -> Result<HookSpec, Invalid> {
    let field = |rest: &str| format!("spec.hooks.{hook}.{rest}");
    let pod = &job["template"]["spec"];
    let containers = items(&pod["containers"]);
    if containers.is_empty()
        || containers.iter().any(|one| text(&one["name"]).is_empty() || text(&one["image"]).is_empty())
    {
        return Err(Invalid::new(
            field("job.template.spec.containers"),
            "must list a container, with a name and an image",
        ));
    }
    let is_live = |volume: &Value| {
        let claim = &volume["persistentVolumeClaim"];
        !volume["hostPath"].is_null() || !(claim.is_null() || claim["readOnly"] == true)
    };
    if let Some(at) = items(&pod["volumes"]).iter().position(is_live).filter(|_| hook == Hook::TestRestore) {
        let cause = "a test must be kept from live data; use an emptyDir or an ephemeral volume, or set readOnly on the claim";
        return Err(Invalid::new(field(&format!("job.template.spec.volumes[{at}]")), cause));
    }
    job.sort_all_objects();
    let job = job.to_string();
    if job.len() > MAX_JOB_BYTES {
        let cause = format!("is over {} KiB; put its script in a ConfigMap", MAX_JOB_BYTES >> 10);
        return Err(Invalid::new(field("job"), cause));
    }
    let default = if hook == Hook::Lag { timers::LAG_HOOK_TIMEOUT } else { timers::HOOK_TIMEOUT };
    let timeout = duration(&field("timeout"), timeout.as_deref(), Duration::from_secs(1), default)?;
    Ok(HookSpec { job: job.into(), timeout })
}

pub fn backups(
    given: &resources::Backups,
    hooks: &BTreeMap<Hook, HookSpec>,
) -> Result<BackupPolicy, Invalid> {
    let default = BackupPolicy::default();
    let needs = [
        ("every", given.every.is_some(), Hook::Backup),
        ("keep", given.keep.is_some(), Hook::Backup),
        ("testEvery", given.test_every.is_some(), Hook::TestRestore),
        ("maxAge", given.max_age.is_some(), Hook::Restore),
    ];
    if let Some((field, _, hook)) =
        needs.iter().find(|(_, is_set, hook)| *is_set && !hooks.contains_key(hook))
    {
        return Err(Invalid::new(
            format!("spec.backups.{field}"),
            format!("does nothing without spec.hooks.{hook}"),
        ));
    }
    let pause = |name: &str, text| {
        duration(&format!("spec.backups.{name}"), text, Duration::from_secs(10), default.test_every)
    };
    let max_age =
        |text| duration_between("spec.backups.maxAge", text, Duration::from_secs(10), LONGEST_MAX_AGE);
    Ok(BackupPolicy {
        every: given.every.as_deref().map(|text| pause("every", Some(text))).transpose()?,
        test_every: pause("testEvery", given.test_every.as_deref())?,
        keep: given.keep.map_or(default.keep, i32::unsigned_abs),
        max_age: given.max_age.as_deref().map(max_age).transpose()?,
    })
}

/// What the parts of a spec ask of each other.
pub fn check(spec: &AppSpec) -> Result<(), Invalid> {
    use Hook::*;
    let has = |hook: &Hook| spec.hooks.contains_key(hook);
    let needs =
        [(TestRestore, Backup), (Disconnect, Migrate), (Disconnect, Reconnect), (Reconnect, Disconnect)];
    if let Some((hook, other)) = needs.iter().find(|(hook, other)| has(hook) && !has(other)) {
        return Err(Invalid::new(format!("spec.hooks.{hook}"), format!("needs spec.hooks.{other}")));
    }
    let has_replicas = spec.single_writer.is_some_and(|writer| writer.has_replicas)
        || spec.data == Some(DataKind::Replicated);
    let (field, cause) = match spec.single_writer {
        None if let Some(hook) = [Demote, Verify, Promote].into_iter().find(has) => {
            (format!("hooks.{hook}"), "runs only when a single writer moves; set spec.singleWriter")
        }
        Some(_) if spec.placement.active != ActiveCount::Exactly(1) => {
            ("placement.active".into(), "must be 1 for a single writer")
        }
        Some(_) if spec.failover.failback == Failback::Automatic => (
            "failover.failback".into(),
            "a single writer never fails back by itself; use `outrigger app failback`",
        ),
        Some(_) if !spec.failover.shift.steps.is_empty() => {
            ("failover.shift".into(), "a single writer's traffic cannot be split")
        }
        _ if has(&TestRestore) && spec.placement.standby == 0 => {
            ("hooks.testRestore".into(), "runs in a standby's cluster, and placement.standby is 0")
        }
        _ if has(&Lag) && !has_replicas => (
            "hooks.lag".into(),
            "runs where there is a replica; set spec.data to Replicated, or spec.singleWriter.standby to Replica",
        ),
        _ if spec.max_lag.is_some() && !has(&Lag) => ("maxLag".into(), "does nothing without spec.hooks.lag"),
        _ => return Ok(()),
    };
    Err(Invalid::new(format!("spec.{field}"), cause))
}
