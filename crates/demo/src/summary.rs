//! What `demo up` tells its user: on the screen, and in `DIR/env` for a shell.

use std::{fmt, net::SocketAddr, path::PathBuf};

use serde::Serialize;

use crate::{Fleet, Region};

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub dir: PathBuf,
    pub env: PathBuf,
    pub simulated: bool,
    pub regions: Vec<Region>,
    pub app: String,
    pub hostname: String,
    pub port: u16,
}

impl Fleet {
    pub fn summary(&self) -> Summary {
        let web = self.web();
        Summary {
            dir: self.layout.dir().to_owned(),
            env: self.layout.env(),
            simulated: self.is_simulated(),
            regions: self.regions().to_vec(),
            app: web.id(),
            hostname: web.hostname(),
            port: web.port,
        }
    }

    pub(crate) fn env(&self) -> String {
        let each = |address: fn(&Region) -> SocketAddr| {
            self.regions().iter().map(|region| address(region).to_string()).collect::<Vec<_>>().join(" ")
        };
        let credential = |name| self.layout.credential(name).display().to_string();
        let mut variables = vec![
            ("OUTRIGGER_CONFIG", self.layout.config().display().to_string()),
            ("OUTRIGGER_HUBS", each(|region| region.hub)),
            ("OUTRIGGER_DNS", each(|region| region.dns)),
            ("OUTRIGGER_CA", credential("ca.pem")),
            ("OUTRIGGER_CERT", credential("admin.pem")),
            ("OUTRIGGER_KEY", credential("admin-key.pem")),
            ("OUTRIGGER_SERVER_NAME", outrigger_wire::SERVER_NAME.to_owned()),
            ("OUTRIGGER_DEMO_PORT", self.record.demo_port.to_string()),
        ];
        if !self.is_simulated() {
            variables.push(("KUBECONFIG", self.layout.kubeconfig().display().to_string()));
        } else {
            let all = self.regions().iter().flat_map(|region| region.metrics).flatten();
            variables.push(("OUTRIGGER_METRICS", Vec::from_iter(all.map(|it| it.to_string())).join(" ")));
        }
        variables.iter().map(|(name, value)| format!("export {name}={}\n", quoted(value))).collect()
    }
}

/// As one word for a POSIX shell.
fn quoted(text: &str) -> String {
    match text.chars().all(|letter| letter.is_ascii_alphanumeric() || "/._-:".contains(letter)) {
        true => text.to_owned(),
        false => format!("'{}'", text.replace('\'', r"'\''")),
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { app, hostname, port, .. } = self;
        writeln!(formatter, "{app} is served at {hostname}, port {port}, and is ready to fail over.\n")?;
        let label = if self.simulated { "simulated" } else { "kind" };
        for Region { name, cluster, address, hub, dns, .. } in &self.regions {
            writeln!(formatter, "  {name}  hub {hub}  DNS {dns}  cluster {cluster} ({label}) at {address}")?;
        }
        writeln!(
            formatter,
            "\nTry:\n  . {}\n  outrigger status\n  outrigger ui    # prints the address of a live page",
            quoted(&self.env.display().to_string())
        )?;
        if !self.simulated {
            writeln!(formatter, "  kubectl get globalapps --all-namespaces")?;
        }
        if let [Region { dns, .. }, standby, ..] = &self.regions[..] {
            writeln!(formatter, "  dig +short @{} -p {} {hostname}", dns.ip(), dns.port())?;
            writeln!(formatter, "  outrigger app failover {app} --to {}", standby.cluster)?;
        }
        write!(formatter, "  outrigger demo down --dir {}", quoted(&self.dir.display().to_string()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tool::Tool;

    #[tokio::test]
    async fn a_shell_reads_back_what_was_quoted() {
        for text in ["/tmp/plain", "127.0.0.11:1 127.0.0.12:1", "/tmp/Bob's $HOME; \"x\""] {
            let printed = Tool::new("sh").input(format!("printf %s {}", quoted(text))).run().await.unwrap();
            assert_eq!(printed, text);
        }
    }
}
