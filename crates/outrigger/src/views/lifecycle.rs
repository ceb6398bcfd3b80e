//! Single writers and backups.

use outrigger_wire::admin;
use serde::Serialize;

use super::{present, rfc3339};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Writer {
    pub cluster: String,
    pub step: String,
    pub fencing_token: u64,
}

impl From<admin::Writer> for Writer {
    fn from(admin::Writer { cluster, step, fencing_token }: admin::Writer) -> Self {
        Self { cluster, step, fencing_token }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Backup {
    pub name: String,
    pub phase: String,
    pub cause: String,
    pub time: Option<String>,
    pub cluster: Option<String>,
    pub tested_in: Option<String>,
    pub failure: Option<String>,
}

impl From<admin::Backup> for Backup {
    fn from(admin::Backup { name, phase, cause, time, cluster, tested_in, failure }: admin::Backup) -> Self {
        let [cluster, tested_in, failure] = [cluster, tested_in, failure].map(present);
        Self { name, phase, cause, time: time.and_then(rfc3339), cluster, tested_in, failure }
    }
}
