use std::fs;

use outrigger_model::Claim;

use super::*;
use crate::testing::{FakeHub, app};

const HEAD: &str = "apiVersion: outrigger.dev/v1alpha1\n";
const SERVICE: &str = "{apiVersion: v1, kind: Service, metadata: {name: web}}";
const NOTHING: [&str; 0] = [];

fn global_app(name: &str, spec: &str) -> String {
    format!("{HEAD}kind: GlobalApp\nmetadata: {{name: {name}, namespace: demo}}\nspec: {{{spec}}}\n")
}

fn good_app(name: &str) -> String {
    global_app(name, &format!("manifests: [{SERVICE}]"))
}

struct Bench {
    directory: tempfile::TempDir,
    hub: Arc<FakeHub>,
    folder: Folder,
    now: Instant,
}

impl Bench {
    fn new() -> Self {
        let (directory, hub) = (tempfile::tempdir().unwrap(), Arc::new(FakeHub::default()));
        let folder = Folder::open(directory.path(), hub.clone()).unwrap();
        let bench = Self { directory, hub, folder, now: Instant::now() };
        bench.write("a.yaml", &good_app("web"));
        bench
            .write("b.yml", &format!("{HEAD}kind: DNSZone\nmetadata: {{name: z}}\nspec: {{domain: a.test}}"));
        bench.write(
            "c.yaml",
            &format!("{HEAD}kind: ClusterMember\nmetadata: {{name: eu-1}}\nspec: {{region: eu}}"),
        );
        bench
    }

    async fn settled() -> Self {
        let mut bench = Self::new();
        bench.passes(1).await;
        bench
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.directory.path().join(name), text).unwrap();
    }

    fn remove(&self, name: &str) {
        fs::remove_file(self.directory.path().join(name)).unwrap();
    }

    async fn passes(&mut self, count: u32) -> Vec<String> {
        for _ in 0..count {
            self.now += SCAN_INTERVAL;
            self.folder.pass(self.now).await.unwrap();
        }
        self.hub.heard()
    }

    fn refusal(&self, subject: &str) -> String {
        self.hub.fleet.borrow().refusals[&Subject(subject.into())].clone()
    }
}

#[tokio::test]
async fn members_and_zones_go_before_apps_and_only_changes_are_declared() {
    let mut bench = Bench::new();
    bench.write(".hidden.yaml", "{");
    bench.write("notes.txt", "{");
    assert_eq!(bench.passes(4).await, ["put ClusterMember eu-1", "put DNSZone z", "put GlobalApp demo/web"]);
    bench.write("a.yaml", &good_app("web").replace("Service", "Sorvice"));
    assert_eq!(bench.passes(4).await, ["put GlobalApp demo/web"]);
}

#[tokio::test]
async fn the_second_scan_that_lacks_them_unclaims_an_app_and_deletes_an_unused_zone() {
    let mut bench = Bench::settled().await;
    bench.remove("a.yaml");
    assert_eq!(bench.passes(1).await, NOTHING);
    bench.write("a.yaml", &good_app("web"));
    bench.passes(1).await;
    bench.remove("a.yaml");
    bench.remove("b.yml");
    assert_eq!(bench.passes(1).await, NOTHING);
    assert_eq!(bench.passes(1).await, ["unclaim GlobalApp demo/web", "delete DNSZone z"]);
    assert_eq!(bench.passes(3).await, NOTHING);
}

#[tokio::test]
async fn an_app_that_this_process_never_saw_is_only_unclaimed() {
    let mut bench = Bench::settled().await;
    bench.hub.edit(|fleet| fleet.apps.insert("demo/old".parse().unwrap(), app(Claim::Declared)));
    assert_eq!(bench.passes(4).await, ["unclaim GlobalApp demo/old"]);
}

#[tokio::test]
async fn an_emptied_folder_deletes_nothing_even_while_it_is_refilled() {
    let mut bench = Bench::settled().await;
    ["a.yaml", "b.yml", "c.yaml"].into_iter().for_each(|name| bench.remove(name));
    assert_eq!(bench.passes(4).await, ["unclaim GlobalApp demo/web"]);
    bench.write("d.yaml", &good_app("api"));
    assert_eq!(bench.passes(4).await, ["put GlobalApp demo/api"]);
    bench.write("a.yaml", &good_app("web"));
    assert_eq!(bench.passes(4).await, ["put GlobalApp demo/web"]);
}

#[tokio::test]
async fn a_folder_that_cannot_be_listed_changes_nothing() {
    let mut bench = Bench::settled().await;
    fs::remove_dir_all(bench.directory.path()).unwrap();
    assert_eq!(bench.passes(4).await, [format!("refuse Folder {}", bench.folder.root.display())]);
    assert!(Folder::open(bench.directory.path(), bench.hub.clone()).is_err());
}

#[tokio::test]
async fn a_broken_file_keeps_its_resources_and_disturbs_no_other() {
    for broken in ["kind: [", ""] {
        let mut bench = Bench::settled().await;
        bench.write("a.yaml", broken);
        bench.write("d.yaml", &good_app("api"));
        assert_eq!(bench.passes(4).await, ["put GlobalApp demo/api", "refuse File a.yaml"]);
        bench.write("a.yaml", &good_app("web"));
        assert_eq!(bench.passes(4).await, ["pardon File a.yaml"]);
    }
}

#[tokio::test]
async fn a_mistyped_kind_is_no_deletion() {
    let mut bench = Bench::settled().await;
    bench.write("a.yaml", &good_app("web").replace("GlobalApp", "GlobalAp"));
    assert_eq!(bench.passes(4).await, ["unclaim GlobalApp demo/web", "refuse File a.yaml"]);
}

#[tokio::test]
async fn an_invalid_resource_is_refused_until_it_is_mended_or_gone() {
    let mut bench = Bench::settled().await;
    bench.write("a.yaml", &global_app("web", "manifestsFrom: [{configMapRef: {name: more}}]"));
    assert_eq!(bench.passes(4).await, ["refuse GlobalApp demo/web"]);
    assert!(bench.refusal("GlobalApp demo/web").starts_with("spec.manifestsFrom[0]: ConfigMap more"));
    let map = format!(
        "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: more, namespace: demo}}, data: {{k: '{SERVICE}'}}}}"
    );
    bench.write("more.yaml", &map);
    assert_eq!(bench.passes(4).await, ["put GlobalApp demo/web"]);
    bench.write("copy.yaml", &good_app("web"));
    assert_eq!(bench.passes(4).await, ["refuse GlobalApp demo/web"]);
    assert!(bench.refusal("GlobalApp demo/web").contains("a.yaml and copy.yaml"));
    bench.remove("copy.yaml");
    bench.remove("a.yaml");
    bench.passes(2).await;
    assert!(bench.hub.fleet.borrow().refusals.is_empty());
}

#[tokio::test]
async fn what_the_hub_could_not_take_is_tried_again() {
    let mut bench = Bench::new();
    *bench.hub.failure.lock().unwrap() = Some(DeclareError::Unavailable("no quorum".into()));
    assert_eq!(bench.passes(2).await, NOTHING);
    *bench.hub.failure.lock().unwrap() = None;
    assert_eq!(bench.passes(4).await, ["put ClusterMember eu-1", "put DNSZone z", "put GlobalApp demo/web"]);

    *bench.hub.failure.lock().unwrap() = Some(DeclareError::Refused("the hostname is taken".into()));
    bench.write("d.yaml", &good_app("api"));
    assert_eq!(bench.passes(3).await, ["refuse GlobalApp demo/api"]);
    *bench.hub.failure.lock().unwrap() = None;
    assert_eq!(bench.passes(4).await, ["put GlobalApp demo/api"]);
}

#[tokio::test]
async fn a_folder_that_is_not_the_primary_source_declares_nothing() {
    let mut bench = Bench::new();
    bench.hub.edit(|fleet| fleet.source = Some(SourceId("elsewhere".into())));
    assert_eq!(bench.passes(3).await, NOTHING);
}

#[tokio::test]
async fn an_edit_to_a_file_that_has_long_been_still_is_seen() {
    let mut bench = Bench::settled().await;
    assert_eq!(bench.passes(10).await, NOTHING);
    bench.write("a.yaml", &good_app("other"));
    assert!(bench.passes(1).await.iter().any(|change| change.contains("demo/other")));
}

#[tokio::test]
async fn a_link_to_a_folder_that_has_gone_is_named_and_deletes_nothing() {
    let (mut bench, elsewhere) = (Bench::new(), tempfile::tempdir().unwrap());
    fs::rename(bench.directory.path().join("b.yml"), elsewhere.path().join("b.yml")).unwrap();
    std::os::unix::fs::symlink(elsewhere.path(), bench.directory.path().join("zones")).unwrap();
    assert!(bench.passes(2).await.contains(&"put DNSZone z".to_owned()));
    drop(elsewhere);
    assert_eq!(bench.passes(4).await, ["refuse File zones"]);
}

#[tokio::test]
async fn a_zone_stays_for_as_long_as_it_has_a_name() {
    let mut bench = Bench::settled().await;
    let name: outrigger_model::Hostname = "web.a.test".parse().unwrap();
    bench.hub.edit(|fleet| fleet.dns.hostnames.insert(name.clone(), "demo/web".parse().unwrap()));
    bench.remove("b.yml");
    assert_eq!(bench.passes(6).await, ["refuse DNSZone z"]);
    assert!(bench.refusal("DNSZone z").contains("web.a.test; remove those routes"));
    bench.hub.edit(|fleet| fleet.dns.hostnames.remove(&name));
    assert_eq!(bench.passes(2).await[0], "delete DNSZone z");
}

#[tokio::test]
async fn a_domain_that_would_drop_a_name_is_taken_only_with_the_annotation() {
    let mut bench = Bench::settled().await;
    bench
        .hub
        .edit(|fleet| fleet.dns.hostnames.insert("web.a.test".parse().unwrap(), "demo/web".parse().unwrap()));
    for (domain, release, expected) in
        [("b.test", "false", "refuse"), ("web.a.test", "false", "put"), ("b.test", "true", "put")]
    {
        let metadata = format!("{{name: z, annotations: {{outrigger.dev/release: '{release}'}}}}");
        bench.write(
            "b.yml",
            &format!("{HEAD}kind: DNSZone\nmetadata: {metadata}\nspec: {{domain: {domain}}}"),
        );
        assert_eq!(bench.passes(2).await, [format!("{expected} DNSZone z")], "{domain}");
    }
}
