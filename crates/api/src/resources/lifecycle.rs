//! The parts of a GlobalApp for apps that have state, and AppBackup.

use kube::CustomResource;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Status, Target,
    rules::{DOTTED, LABEL, duration_between, duration_from, rule},
};

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SingleWriter {
    /// With Manual (the default), the next writer starts once the kubelet has reported the old one terminated,
    /// or on `outrigger app fence`. With Lease, a guard kills a writer that cannot renew its lease, so it
    /// moves unattended, and stops when the hubs lose their quorum.
    #[schemars(extend("enum" = ["Manual", "Lease"]))]
    pub fencing: Option<String>,
    /// How long a lease lasts. A failover waits that out, and a shorter outage of the hubs goes unnoticed.
    /// Default: 30s.
    #[schemars(length(max = 32), extend("x-kubernetes-validations" = duration_from("5s")))]
    pub lease: Option<String>,
    /// What writes: a Deployment, a StatefulSet, or the custom resource of a database's own operator.
    /// Default: the app's only Deployment or StatefulSet.
    pub target: Option<Target>,
    /// The container that writes. Default: the first.
    #[schemars(length(max = 63), pattern(LABEL))]
    pub container: Option<String>,
    /// With Stopped (the default), the target is scaled to zero in every other site. With Replica it runs there,
    /// and an override with a role must make it read-only.
    #[schemars(extend("enum" = ["Stopped", "Replica"]))]
    pub standby: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Hooks {
    /// Runs beside a working writer, before a planned move stops it.
    pub demote: Option<Hook>,
    /// Runs in the next writer's site, after fencing. While it fails, the promotion waits.
    pub verify: Option<Hook>,
    /// Runs in the next writer's site, just before the writer starts.
    pub promote: Option<Hook>,
    /// Stores a backup under the name in OUTRIGGER_BACKUP. It runs in the active site.
    pub backup: Option<Hook>,
    /// Puts the backup OUTRIGGER_BACKUP in place of the site's data. A single writer is stopped meanwhile.
    pub restore: Option<Hook>,
    /// Restores the backup OUTRIGGER_BACKUP into scratch space in a standby's cluster, and checks it. It may
    /// mount a claim only read-only, and no hostPath.
    pub test_restore: Option<Hook>,
    /// Keeps the app from its data during a migration. It needs migrate and reconnect.
    pub disconnect: Option<Hook>,
    /// Runs in the active site before any site takes a new revision. If it fails, none does.
    pub migrate: Option<Hook>,
    /// Undoes disconnect, after the upgrade or its failure.
    pub reconnect: Option<Hook>,
    /// Runs in the active site when the GlobalApp is deleted, before anything is removed.
    pub pre_delete: Option<Hook>,
    /// Runs again and again in each site that has a replica. The last line of its log is the number of seconds by
    /// which that copy is behind. Its timeout defaults to 20s.
    pub lag: Option<Hook>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Hook {
    /// A Job's spec. Its restartPolicy defaults to Never, and its backoffLimit to 0.
    #[schemars(schema_with = "job_spec")]
    pub job: Value,
    /// How long it may take. Default: 5m.
    #[schemars(length(max = 32), extend("x-kubernetes-validations" = duration_from("1s")))]
    pub timeout: Option<String>,
}

fn job_spec(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Backups {
    /// The time between backups. Default: they are taken only on demand, and before an upgrade.
    #[schemars(length(max = 32), extend("x-kubernetes-validations" = duration_from("10s")))]
    pub every: Option<String>,
    /// No older backup is restored unattended. Default: twice `every`, or 24h with no schedule.
    #[schemars(length(max = 32), extend("x-kubernetes-validations" = duration_between("10s", "720h")))]
    pub max_age: Option<String>,
    /// The time between test restores, each of the newest backup. Default: 24h.
    #[schemars(length(max = 32), extend("x-kubernetes-validations" = duration_from("10s")))]
    pub test_every: Option<String>,
    /// How many are remembered, beside the newest that is verified. The backup hook gets their names in
    /// OUTRIGGER_KEEP, and may delete the rest. Default: 10.
    #[schemars(range(min = 1, max = 100))]
    pub keep: Option<i32>,
}

/// The right to write.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WriterStatus {
    /// The site that has it, is getting it or is losing it.
    pub cluster: String,
    /// Verifying, Restoring, Promoting, Writing, Demoting, BackingUp or Fencing. More values may be added.
    pub step: String,
    /// It rises with each new writer, which gets it in OUTRIGGER_FENCING_TOKEN.
    pub fencing_token: i64,
}

/// Whose backup to take.
#[derive(Debug, Clone, CustomResource, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "outrigger.dev",
    version = "v1alpha1",
    kind = "AppBackup",
    namespaced,
    status = "AppBackupStatus",
    category = "outrigger",
    doc = "Asks for one backup of a GlobalApp. It is Ready once that has succeeded. Deleting it deletes no backup.",
    printcolumn = r#"{"name": "App", "type": "string", "jsonPath": ".spec.app"}"#,
    printcolumn = r#"{"name": "Backup", "type": "string", "jsonPath": ".status.backup"}"#
)]
pub struct AppBackupSpec {
    /// The name of a GlobalApp in this namespace.
    #[schemars(length(max = 253), pattern(DOTTED))]
    #[schemars(extend("x-kubernetes-validations" = rule("self == oldSelf", "cannot be changed; create another AppBackup")))]
    pub app: String,
}

/// How the backup went.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AppBackupStatus {
    #[serde(flatten)]
    pub common: Status,
    /// Its name, for `outrigger app restore`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backup: Option<String>,
}
