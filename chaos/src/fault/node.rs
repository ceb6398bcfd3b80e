//! What is done inside a kind node, with tools that its stock image has.

use std::net::SocketAddr;

use anyhow::{Result, ensure};
use outrigger_demo::{Fleet, Region};

pub struct Node<'a>(pub &'a Fleet, pub &'a Region);

pub async fn check_tools(fleet: &Fleet) -> Result<()> {
    for region in fleet.regions() {
        let script = "for tool in ctr nft pkill timeout; do command -v $tool >/dev/null || echo $tool; done";
        let missing = Node(fleet, region).run(script).await?.replace('\n', ", ");
        ensure!(
            missing.is_empty(),
            "kind's node image lacks {missing}; use a newer kind, or OUTRIGGER_NODE_IMAGE"
        );
    }
    Ok(())
}

/// Sets `$ids` to those of the containers of that name which have a process.
fn find(container: &str) -> String {
    format!(
        r#"named=$(ctr -n k8s.io containers list -q 'labels."io.kubernetes.container.name"=={container}')
        ids=$(ctr -n k8s.io tasks list | while read -r id _ state; do
          if [[ $state == RUNNING && $named == *$id* ]]; then echo $id; fi
        done)"#
    )
}

impl Node<'_> {
    pub async fn run(&self, script: &str) -> Result<String> {
        self.0.in_node(self.1, script).run().await
    }

    /// A container that has just exited is no error: the fault's proof says whether the signal told.
    pub async fn signal(&self, container: &str, signal: &str) -> Result<()> {
        let each =
            format!("for id in $ids; do ctr -n k8s.io tasks kill --signal SIG{signal} $id || true; done");
        self.run(&format!("{}\n{each}", find(container))).await.map(drop)
    }

    /// Kills `outrigger PART VERB` at every start. For up to a minute after an outage of its API server, a
    /// cluster acts on old copies of its objects, so no edit of those is sure to keep a process away.
    pub async fn keep_killing(&self, part: &str, verb: &str) -> Result<()> {
        let (mark, kill) =
            (format!("/run/killing-{part}"), format!("pkill -KILL -f '^/outrigger {part} {verb}'"));
        let repeat = format!(
            "setsid bash -c \"while [[ -e {mark} ]]; do {kill}; sleep 0.2; done\" </dev/null &>/dev/null &"
        );
        self.run(&format!("touch {mark}; {kill} || true; {repeat}")).await.map(drop)
    }

    pub async fn stop_killing(&self, part: &str) -> Result<()> {
        self.run(&format!("rm -f /run/killing-{part}")).await.map(drop)
    }

    /// Kills a part of Kubernetes itself, and keeps the kubelet from starting it again.
    pub async fn remove_static_pod(&self, name: &str) -> Result<()> {
        self.run(&format!("cd /etc/kubernetes; mv manifests/{name}.yaml {name}.yaml.aside")).await?;
        self.signal(name, "KILL").await
    }

    pub async fn restore_static_pod(&self, name: &str) -> Result<()> {
        let manifest = format!("manifests/{name}.yaml");
        let script = format!("cd /etc/kubernetes; [[ -e {manifest} ]] || mv {name}.yaml.aside {manifest}");
        self.run(&script).await.map(drop)
    }

    pub async fn is_running(&self, container: &str) -> Result<bool> {
        Ok(!self.run(&format!("{}\necho $ids", find(container))).await?.is_empty())
    }

    /// The rules see packets as they are on the wire: before a node port is translated, and after masquerading.
    pub async fn filter(&self, table: &str, incoming: &str, outgoing: &str) -> Result<()> {
        let rules = format!(
            "table ip {table} {{
              chain incoming {{ type filter hook prerouting priority -350; {incoming}
              }}
              chain outgoing {{ type filter hook postrouting priority 150; {outgoing}
              }}
            }}"
        );
        self.run(&format!("nft -f - <<'END'\n{rules}\nEND")).await.map(drop)
    }

    pub async fn unfilter(&self, table: &str) -> Result<()> {
        self.run(&format!("nft 'add table ip {table}; delete table ip {table}'")).await.map(drop)
    }

    /// How many packets the table's counters have seen.
    pub async fn counted(&self, table: &str) -> Result<u64> {
        let listing = self.run(&format!("nft list table ip {table}")).await?;
        let counts = listing.split("packets ").skip(1);
        Ok(counts.filter_map(|rest| rest.split(' ').next()?.parse::<u64>().ok()).sum())
    }

    pub async fn can_connect(&self, to: SocketAddr) -> Result<bool> {
        let (address, port) = (to.ip(), to.port());
        let script = format!("if timeout 1 bash -c '</dev/tcp/{address}/{port}'; then echo open; fi");
        Ok(self.run(&script).await? == "open")
    }
}
