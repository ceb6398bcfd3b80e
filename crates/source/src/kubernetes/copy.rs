//! An accepted GlobalApp as this hub last saw it, which saves reading it again for each change of its status.

use kube::{ResourceExt, api::DynamicObject};
use outrigger_model::{Fleet, Origin};

use crate::{key::Key, rules};

/// A larger one is read each time.
const LARGEST: usize = 8 * 1024;

pub struct LastCopy {
    version: String,
    origin: Origin,
    /// Much smaller than its tree.
    json: Box<[u8]>,
}

impl LastCopy {
    pub fn of(mut object: DynamicObject, origin: Origin) -> Option<Self> {
        object.metadata.managed_fields = None;
        let json = serde_json::to_vec(&object).ok().filter(|json| json.len() <= LARGEST)?;
        Some(Self { version: object.resource_version()?, origin, json: json.into() })
    }

    /// The watch may hang while another hub takes an edit or a deletion. So the fleet must agree too, or
    /// the copy would undo that.
    pub fn if_current(self, key: &Key, watched: &str, fleet: &Fleet) -> Option<DynamicObject> {
        let is_current = self.version == watched
            && rules::is_declared(fleet, key)
            && key.app(fleet).is_some_and(|app| app.origin == self.origin);
        is_current.then(|| serde_json::from_slice(&self.json).ok())?
    }
}

#[cfg(test)]
mod tests {
    use outrigger_model::Claim;
    use serde_json::json;

    use super::*;
    use crate::testing::{app, key};

    #[test]
    fn it_serves_only_while_the_watch_and_the_fleet_agree_with_it() {
        for (name, size, watched, generation, claim, serves) in [
            ("nothing has changed", 10, "7", 1, Some(Claim::Declared), true),
            ("too large to keep", LARGEST, "7", 1, Some(Claim::Declared), false),
            ("the watch saw an edit", 10, "8", 1, Some(Claim::Declared), false),
            ("another hub took an edit", 10, "7", 0, Some(Claim::Declared), false),
            ("another hub missed it", 10, "7", 1, Some(Claim::Unclaimed), false),
            ("another hub deleted it", 10, "7", 1, None, false),
        ] {
            let object = json!({"metadata": {"resourceVersion": "7"}, "spec": "x".repeat(size)});
            let object: DynamicObject = serde_json::from_value(object).unwrap();
            let mut fleet = Fleet::default();
            if let Some(claim) = claim {
                fleet.apps.insert("demo/web".parse().unwrap(), app(claim));
            }
            let copy = LastCopy::of(object.clone(), Origin { uid: "uid".into(), generation });
            let served = copy.and_then(|copy| copy.if_current(&key("GlobalApp demo/web"), watched, &fleet));
            assert_eq!(served, serves.then_some(object), "{name}");
        }
    }
}
