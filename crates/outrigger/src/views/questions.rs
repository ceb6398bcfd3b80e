//! The answers of `app explain` and `whatif`.

use outrigger_model::{AppId, Region};
use outrigger_wire::admin;
use serde::Serialize;

use super::{present, rfc3339};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    pub app: String,
    /// The hub that answered.
    pub hub: String,
    pub current: bool,
    pub placement: String,
    pub last_move: Option<String>,
    pub last_move_time: Option<String>,
    pub holding: Vec<String>,
    pub clusters: Vec<Standing>,
}

#[derive(Serialize)]
pub struct Standing {
    pub cluster: String,
    pub role: Option<String>,
    pub reason: String,
    pub evidence: Option<String>,
}

impl Explanation {
    pub fn new(app: &AppId, answer: admin::ExplainAppResponse) -> Self {
        let standing = |admin::Standing { cluster, role, reason, evidence }| Standing {
            cluster,
            role: present(role),
            reason,
            evidence: present(evidence),
        };
        Self {
            app: app.to_string(),
            hub: answer.hub,
            current: answer.current,
            placement: answer.placement,
            last_move: present(answer.last_move),
            last_move_time: answer.last_move_time.and_then(rfc3339),
            holding: answer.holding,
            clusters: answer.clusters.into_iter().map(standing).collect(),
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WhatIf {
    pub lose: String,
    /// The hub that answered.
    pub hub: String,
    pub current: bool,
    pub keeps_quorum: bool,
    pub apps: Vec<Forecast>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Forecast {
    pub app: String,
    pub outcome: String,
    pub serving_before: Vec<String>,
    pub serving_after: Vec<String>,
    pub new_sites: Vec<String>,
    pub detail: String,
}

impl WhatIf {
    pub fn new(lose: &Region, answer: admin::WhatIfResponse) -> Self {
        let forecast =
            |admin::Forecast { app, outcome, serving_before, serving_after, new_sites, detail }| Forecast {
                app,
                outcome,
                serving_before,
                serving_after,
                new_sites,
                detail,
            };
        Self {
            lose: lose.to_string(),
            hub: answer.hub,
            current: answer.current,
            keeps_quorum: answer.keeps_quorum,
            apps: answer.apps.into_iter().map(forecast).collect(),
        }
    }
}
