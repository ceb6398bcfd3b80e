//! The answers of `app explain` and `whatif`.

use super::{printable, table};
use crate::views::{Explanation, WhatIf};

pub fn explanation(explanation: &Explanation) -> String {
    let Explanation { app, hub, placement, last_move, last_move_time, holding, clusters, .. } = explanation;
    let mut last_move = last_move.clone().unwrap_or_else(|| "none".into());
    last_move.extend(last_move_time.iter().map(|time| format!(", at {time}")));
    let mut lines = vec![
        format!("{app}, as hub {hub} sees it"),
        String::new(),
        format!("Where:      {placement}"),
        format!("Last move:  {last_move}"),
    ];
    for (index, reason) in holding.iter().enumerate() {
        lines.push(format!("{:12}{reason}", if index == 0 { "Now:" } else { "" }));
    }
    let rows = clusters.iter().map(|standing| {
        [
            standing.cluster.clone(),
            standing.role.clone().unwrap_or_default(),
            standing.reason.clone(),
            standing.evidence.clone().unwrap_or_default(),
        ]
    });
    let lines: Vec<_> = lines.iter().map(|line| printable(line)).collect();
    format!("{}\n\n{}", lines.join("\n"), table(["CLUSTER", "ROLE", "WHY", "EVIDENCE"], rows))
}

pub fn what_if(WhatIf { lose, hub, keeps_quorum, apps, .. }: &WhatIf) -> String {
    let quorum = match keeps_quorum {
        true => "the hubs would keep a quorum",
        false => "the hubs would have NO QUORUM, and nothing would move",
    };
    let rows = apps.iter().map(|forecast| {
        [
            forecast.app.clone(),
            forecast.outcome.clone(),
            forecast.serving_before.join(","),
            forecast.serving_after.join(","),
            forecast.new_sites.join(","),
            forecast.detail.clone(),
        ]
    });
    let apps = match apps.is_empty() {
        true => "No app has a site there.".to_owned(),
        false => table(["APP", "OUTCOME", "ACTIVE-NOW", "ACTIVE-THEN", "NEW-SITES", "DETAIL"], rows),
    };
    format!(
        "If region {lose} were lost now, {quorum}. (Answered by hub {hub}; nothing was changed.)\n\n{apps}"
    )
}
