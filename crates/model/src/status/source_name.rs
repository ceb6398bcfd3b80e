//! What people call a source. Its id holds a UID or a path, neither of which says where to go.

use crate::{Fleet, HubName, SourceId, listed};

/// For a cluster that is no member, while no hub that reads it has been heard.
pub const UNNAMED_SOURCE: &str = "the Kubernetes API beside another hub";

impl Fleet {
    /// `hubs` are those that are known to read it.
    pub fn source_name(&self, source: &SourceId, hubs: &[HubName]) -> String {
        let hubs = listed(hubs.iter().filter(|name| self.hubs.contains_key(*name)));
        if let Some(path) = source.0.strip_prefix("folder:") {
            return match hubs.is_empty() {
                true => format!("the folder {path}"),
                false => format!("the folder {path} of hub {hubs}"),
            };
        }
        let Some(uid) = source.0.strip_prefix("kubernetes:") else { return source.0.clone() };
        // An agent identifies its cluster by the same UID. Every hub agrees on this name, so it comes first.
        match self.agents.iter().find(|(_, agent)| agent.cluster_uid == uid) {
            Some((cluster, _)) => format!("the Kubernetes API of cluster {cluster}"),
            None if hubs.is_empty() => UNNAMED_SOURCE.to_owned(),
            None => format!("the Kubernetes API beside hub {hubs}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::{Agent, HubRecord, Link};

    #[test]
    fn a_source_is_named_by_its_cluster_or_its_hub_and_never_by_its_uid() {
        let mut fleet = Fleet::default();
        fleet.hubs.insert("eu".parse().unwrap(), HubRecord::voter(1, "eu".parse().unwrap(), String::new()));
        let agent = Agent { key_fingerprint: String::new(), cluster_uid: "68df".into(), link: Link::Silent };
        fleet.agents.insert("eu-1".parse().unwrap(), Arc::new(agent));
        for (id, hub, expected) in [
            ("kubernetes:68df", "eu", "the Kubernetes API of cluster eu-1"),
            ("kubernetes:77aa", "eu", "the Kubernetes API beside hub eu"),
            ("kubernetes:77aa", "removed", UNNAMED_SOURCE),
            ("folder:/srv/fleet", "eu", "the folder /srv/fleet of hub eu"),
            ("folder:/srv/fleet", "removed", "the folder /srv/fleet"),
        ] {
            assert_eq!(fleet.source_name(&SourceId(id.into()), &[hub.parse().unwrap()]), expected);
        }
    }
}
