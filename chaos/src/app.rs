//! The app under test: the demo's, with a shorter `tolerate` and a revision that crashes.

use std::time::Duration;

use outrigger_demo::{Fleet, Region, WebApp};
use outrigger_promises::{Millis, Probe};
use serde_json::{Value, json};

/// Shorter than the default, so that outlasting it takes seconds.
pub const TOLERATE: Duration = Duration::from_secs(15);

// The documented defaults. The app sets none of them, so a default that drifts is caught.
pub const TTL: Duration = Duration::from_secs(5);
pub const DRAIN: Duration = Duration::from_secs(10);
pub const DEFAULT_PROBE: Probe = Probe { interval: 1000, timeout: 1000, failures: 3 };
pub const SITES: usize = 2;

#[derive(Clone)]
pub struct App {
    pub web: WebApp,
    pub probe: Probe,
}

impl App {
    pub fn demo(fleet: &Fleet) -> Self {
        Self { web: fleet.web(), probe: DEFAULT_PROBE }
    }

    /// The app's own ConfigMap.
    pub fn settings(&self) -> String {
        format!("{}-settings", self.web.name)
    }

    pub fn declaration(&self, prefer: &[&Region]) -> Value {
        let mut manifests = self.web.manifests();
        for deployment in manifests.iter_mut().filter(|object| object["kind"] == "Deployment") {
            let container = &mut deployment["spec"]["template"]["spec"]["containers"][0];
            container["args"] = json!(["demo", "serve", "--listen", "$(LISTEN)", "--text", "$(NODE_NAME)"]);
            // With no request, a busy node gives it no CPU, and it fails though no fault has touched it.
            container["resources"] = json!({"requests": {"cpu": "100m"}});
            container["envFrom"] = json!([{"configMapRef": {"name": self.settings()}}]);
        }
        manifests.push(self.config_map(&self.settings(), "0.0.0.0:8080"));

        let mut declared = self.web.global_app(prefer, 1);
        declared["spec"]["manifests"] = manifests.into();
        let failover = &mut declared["spec"]["failover"];
        failover["tolerate"] = format!("{}s", TOLERATE.as_secs()).into();
        if self.probe != DEFAULT_PROBE {
            let Probe { interval, timeout, failures } = self.probe;
            let ms = |time: Millis| format!("{time}ms");
            failover["probe"] =
                json!({"interval": ms(interval), "timeout": ms(timeout), "failures": failures});
        }
        declared
    }

    /// Turns a declaration into one whose pods exit as soon as they start, and replace the old ones first.
    pub fn make_fatal(declared: &mut Value) {
        declared["spec"]["rollout"] = json!({"timeout": "10s", "soak": "5s"});
        let deployment = &mut declared["spec"]["manifests"][0]["spec"];
        deployment["strategy"] = json!({"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}});
        deployment["template"]["spec"]["containers"][0]["args"] =
            json!(["demo", "serve", "--listen", "nowhere"]);
    }

    fn config_map(&self, name: &str, listen: &str) -> Value {
        json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": name, "namespace": self.web.namespace},
            "data": {"LISTEN": listen},
        })
    }
}
