//! A web app in the namespace `test`, as a user would declare it.

use outrigger_demo::WebApp;
use serde_json::Value;

use super::ports;

pub struct App {
    pub id: String,
    pub hostname: String,
    pub port: u16,
    /// The GlobalApp, for a test to edit.
    pub resource: Value,
    /// Its Deployment and its Service.
    pub manifests: Vec<Value>,
}

impl App {
    /// Prefers eu-1, then us-1.
    pub fn new(name: &str, standby: u32) -> Self {
        let web = WebApp {
            namespace: "test".into(),
            name: name.into(),
            image: "web".into(),
            port: ports::for_app(),
        };
        let mut resource = web.global_app(&[], standby);
        resource["spec"]["placement"]["prefer"] = ["eu-1", "us-1"].into();
        Self { id: web.id(), hostname: web.hostname(), port: web.port, resource, manifests: web.manifests() }
    }
}
