//! Brings the images of pods that do not run yet to the nodes, since their registry may be lost with a region.

use std::collections::BTreeMap;

use outrigger_manifests::{items, text};

use super::{
    answer::Answer,
    constraints::usable_nodes,
    image_name::normalised,
    pod_set::PodSet,
    pull::{Outcome, Pull},
    pull_pod::Image,
    shared::{NodeCapacity, Nodes, Shared},
    takeover::Takeover,
};
use crate::{
    member::{Actor, ApiError, Member, Node},
    object::ObjectRef,
};

/// The scheduler may choose any node, so each needs the image. Beyond this many, that costs too much disk.
const MAX_NODES: usize = 100;
const MAX_PODS_OF_APP: usize = 4;

/// An image's name, and a node. There is no node where the agent sees none, and the scheduler chooses.
type Target = (String, Option<String>);

/// Of the images that the nodes do not list.
#[derive(Default)]
pub struct Pulls(BTreeMap<Target, Pull>);

type Missing<'a> = BTreeMap<Target, (Image<'a>, &'a PodSet<'a>)>;

impl Pulls {
    /// Has their pods deleted, and remembers what came of earlier ones.
    pub fn stop(&mut self) {
        self.0.values_mut().for_each(Pull::stop);
    }

    pub async fn advance(
        &mut self,
        shared: &Shared,
        takeover: &Takeover<'_>,
        sets: &[PodSet<'_>],
        nodes: Option<&Nodes>,
        answer: &mut Answer,
    ) -> Result<(), ApiError> {
        let (member, app) = (&*shared.member, &takeover.asked.app);
        if nodes.is_none() && member.only_namespaces().is_empty() {
            if sets.iter().any(|set| set.needs_images) {
                answer.add_pending(
                    "its agent cannot list nodes and pods, so it cannot tell which images they have",
                );
            }
            return Ok(());
        }
        let missing = missing(sets, nodes, answer);
        // Once a node lists an image, its going from that list is the sign to pull it again.
        self.0.retain(|target, _| missing.contains_key(target));
        if takeover.asked.copy.apply_policy.is_suspended {
            for (image, _) in missing.keys() {
                answer.add_unknown(format!(
                    "the image {image} may not be on its nodes, and the suspension stops the pull"
                ));
            }
            return Ok(());
        }
        for pull in self.0.values_mut() {
            pull.follow(member).await?;
        }
        for (target, &(image, set)) in &missing {
            let running = self.0.values().filter(|pull| pull.is_running()).count();
            // One node is enough to find out when a pull that fails works again.
            let is_failing = |((name, node), pull): (&Target, &Pull)| {
                *name == target.0
                    && *node < target.1
                    && matches!(pull.outcome, Outcome::Failed(_) | Outcome::Refused(_))
            };
            if self.0.iter().any(is_failing) {
                continue;
            }
            let pull = self.0.entry(target.clone()).or_default();
            if pull.is_due()
                && running < MAX_PODS_OF_APP
                && let Some(held) = shared.pull_pods.hold(app, &set.key().namespace)
            {
                pull.start(member, app, held, image, target.1.as_deref(), running > 0).await?;
            }
            if pull.is_running() {
                answer.look_again_soon();
            }
            report(member, takeover, set, image, &pull.outcome, answer).await?;
        }
        Ok(())
    }
}

fn missing<'a>(sets: &'a [PodSet<'a>], nodes: Option<&Nodes>, answer: &mut Answer) -> Missing<'a> {
    let mut missing = Missing::new();
    for set in sets.iter().filter(|set| set.needs_images) {
        let pod_spec = set.spec();
        let usable = nodes.map(|nodes| usable_nodes(pod_spec, nodes));
        // A node with no free slot takes no pull pod either. It could get one of these pods only in place of another.
        let own_pods = nodes.map_or(&[][..], |nodes| nodes.pods_of(set.key()));
        let may_get_a_pod = |name: &str, room: &NodeCapacity| {
            room.free.get("pods").is_some_and(|slots| *slots > 0)
                || own_pods.iter().any(|pod| pod.node == name)
        };
        for container in items(&pod_spec["initContainers"]).iter().chain(items(&pod_spec["containers"])) {
            let image = Image { pod_spec, container };
            let subject = format!("the image {} of {}", image.name(), set.owner.title);
            if image.pull_policy() == "Always" {
                answer.add_unknown(format!(
                    "{subject} has imagePullPolicy Always, so its registry must outlive the region; set IfNotPresent"
                ));
                continue;
            }
            let Some(usable) = &usable else {
                missing.insert((image.name().to_owned(), None), (image, set));
                continue;
            };
            let lacking = Vec::from_iter(
                usable
                    .iter()
                    .filter(|(name, room)| may_get_a_pod(name, room) && !lists(&room.node, image.name())),
            );
            if usable.is_empty() {
                answer.add_unknown(format!(
                    "there is no node yet to pull {subject} to; keep one that its pods may use"
                ));
            } else if lacking.len() > MAX_NODES {
                answer.add_unknown(format!(
                    "{subject} is not pulled to over {MAX_NODES} nodes; run a standby there, or select fewer nodes"
                ));
            } else {
                for (node, _) in lacking {
                    missing
                        .entry((image.name().to_owned(), Some((*node).to_owned())))
                        .or_insert((image, set));
                }
            }
        }
    }
    missing
}

fn lists(node: &Node, image: &str) -> bool {
    node.images.contains(image) || node.images.contains(&normalised(image))
}

async fn report(
    member: &dyn Member,
    takeover: &Takeover<'_>,
    set: &PodSet<'_>,
    image: Image<'_>,
    outcome: &Outcome,
    answer: &mut Answer,
) -> Result<(), ApiError> {
    let subject = format!("the image {} of {}", image.name(), set.owner.title);
    match outcome {
        Outcome::Pulled => {}
        Outcome::NotYet => answer.add_pending(format!("{subject} is being pulled")),
        Outcome::Refused(cause) => answer.add_unknown(format!(
            "the pod that would pull {subject} is refused; allow it, or run a standby there: {cause}"
        )),
        Outcome::Failed(cause) => match missing_pull_secret(member, set).await? {
            Some(secret)
                if !takeover.asked.is_running && takeover.brings_secret(&set.key().namespace, secret) =>
            {
                answer.add_unknown(format!(
                    "{subject} needs the app's Secret {secret}, which only a site gets; run a standby there"
                ));
            }
            Some(secret) => answer.add_problem(format!(
                "{subject} cannot be pulled, and its pull Secret {secret} is missing; create it: {cause}"
            )),
            None => answer.add_problem(format!(
                "{subject} cannot be pulled, so check its name, its registry and its pull secrets: {cause}"
            )),
        },
    }
    Ok(())
}

async fn missing_pull_secret<'a>(
    member: &dyn Member,
    set: &'a PodSet<'_>,
) -> Result<Option<&'a str>, ApiError> {
    for secret in items(&set.spec()["imagePullSecrets"]) {
        let name = text(&secret["name"]);
        let object = ObjectRef::new("v1", "Secret", &set.key().namespace, name);
        if name.is_empty() || object.check_parts().is_err() {
            continue;
        }
        match member.get(&Actor::Agent, &object).await {
            Ok(None) => return Ok(Some(name)),
            Ok(Some(_)) | Err(ApiError::Rejected(_)) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(None)
}
