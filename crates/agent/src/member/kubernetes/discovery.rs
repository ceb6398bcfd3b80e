//! Finding the URL and the scope of any kind.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResource;
use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject},
};

use super::errors::request;
use crate::{
    member::{ApiError, Scope},
    object::ObjectRef,
};

/// A CRD may be replaced by one of another scope, or stop serving a version.
const FRESH_FOR: Duration = Duration::from_secs(60);

pub struct Kind {
    plural: String,
    pub scope: Scope,
}

struct Listing {
    read_at: Instant,
    resources: Vec<APIResource>,
}

impl Listing {
    fn find(&self, kind: &str) -> Option<Kind> {
        // A name with a slash is a subresource, such as `deployments/status`.
        let resource = self.resources.iter().find(|found| found.kind == kind && !found.name.contains('/'))?;
        let scope = if resource.namespaced { Scope::Namespaced } else { Scope::Cluster };
        Some(Kind { plural: resource.name.clone(), scope })
    }
}

pub struct Discovery {
    client: Client,
    /// By API version.
    listings: Mutex<BTreeMap<String, Arc<Listing>>>,
}

impl Discovery {
    pub fn new(client: Client) -> Self {
        Self { client, listings: Mutex::default() }
    }

    /// Only a kind that was found is remembered, so a new CRD is seen at once.
    pub async fn find(&self, object: &ObjectRef) -> Result<Option<Kind>, ApiError> {
        let api_version = object.api_version();
        let known = self.listings.lock().unwrap_or_else(PoisonError::into_inner).get(&api_version).cloned();
        let fresh = known.filter(|listing| listing.read_at.elapsed() < FRESH_FOR);
        if let Some(kind) = fresh.and_then(|listing| listing.find(&object.key.kind)) {
            return Ok(Some(kind));
        }
        let resources = request(async {
            let list = match object.key.group.as_str() {
                "" => self.client.list_core_api_resources(&api_version).await,
                _ => self.client.list_api_group_resources(&api_version).await,
            };
            match list {
                Err(kube::Error::Api(status)) if status.code == 404 => Ok(Vec::new()),
                list => list.map(|list| list.resources),
            }
        });
        let listing = Arc::new(Listing { resources: resources.await?, read_at: Instant::now() });
        let mut listings = self.listings.lock().unwrap_or_else(PoisonError::into_inner);
        listings.retain(|_, listing| listing.read_at.elapsed() < FRESH_FOR);
        listings.insert(api_version, listing.clone());
        Ok(listing.find(&object.key.kind))
    }

    pub async fn api(&self, object: &ObjectRef) -> Result<Option<Api<DynamicObject>>, ApiError> {
        let Some(kind) = self.find(object).await? else { return Ok(None) };
        let resource = ApiResource {
            group: object.key.group.clone(),
            version: object.version.clone(),
            api_version: object.api_version(),
            kind: object.key.kind.clone(),
            plural: kind.plural,
        };
        Ok(Some(match kind.scope {
            Scope::Namespaced => Api::namespaced_with(self.client.clone(), &object.key.namespace, &resource),
            Scope::Cluster => Api::all_with(self.client.clone(), &resource),
        }))
    }

    /// An object outlives the API version that it was applied in.
    pub async fn api_in_any_version(
        &self,
        object: &ObjectRef,
    ) -> Result<Option<Api<DynamicObject>>, ApiError> {
        if let Some(api) = self.api(object).await? {
            return Ok(Some(api));
        }
        let groups = request(self.client.list_api_groups()).await?.groups;
        let versions =
            groups.into_iter().find(|group| group.name == object.key.group).map(|group| group.versions);
        for served in versions.unwrap_or_default() {
            if let Some(api) =
                self.api(&ObjectRef { key: object.key.clone(), version: served.version }).await?
            {
                return Ok(Some(api));
            }
        }
        Ok(None)
    }
}
