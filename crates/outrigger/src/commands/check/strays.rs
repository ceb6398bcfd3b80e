//! Apps that run in a cluster and that the hubs do not know, as after `app forget` or with hubs that are new.

use std::collections::BTreeSet;

use outrigger_model::listed;
use outrigger_wire::admin::App;

use super::finding::{
    Finding,
    Outcome::{Passed, Skipped, Warning},
};

/// `running` is `None` if the cluster's workloads could not be listed.
pub fn judge(context: &str, running: Option<&BTreeSet<String>>, known: &[App]) -> Finding {
    let Some(running) = running else {
        return Finding::new("apps", context, Skipped, "its workloads cannot be listed in all namespaces");
    };
    let known = BTreeSet::from_iter(known.iter().map(|app| format!("{}/{}", app.namespace, app.name)));
    match listed(running.difference(&known)).as_str() {
        "" => Finding::new("apps", context, Passed, "the hubs know every app that runs here"),
        strays => {
            let advice = format!(
                "it runs {strays}, of which the hubs show nothing; declare each, or delete its objects"
            );
            Finding::new("apps", context, Warning, advice)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_app_that_runs_and_is_unknown_is_named() {
        let app = |name: &str| App { namespace: "demo".into(), name: name.into(), ..App::default() };
        let running = BTreeSet::from(["demo/known", "demo/stray"].map(String::from));
        let found = judge("eu", Some(&running), &[app("known"), app("elsewhere")]);
        assert!(found.result == Warning && found.message.starts_with("it runs demo/stray, of"), "{found:?}");
        assert_eq!(judge("eu", Some(&running), &[app("known"), app("stray")]).result, Passed);
        assert_eq!(judge("eu", None, &[]).result, Skipped);
    }
}
