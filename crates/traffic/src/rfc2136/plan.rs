//! What to change in the outside zone, given what it holds. Pure.
//!
//! A TXT record beside each name says whose it is, and one for the whole domain holds the last writer's epoch.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
};

use outrigger_model::traffic::TrafficTable;
use outrigger_model::{Epoch, Hostname};

use crate::Rejected;

pub const FENCE: &str = "_outrigger.";
const OWNER: &str = "_outrigger-owner.";
const WILDCARD_OWNER: &str = "_outrigger-wildcard.";
const MAX_NAME: usize = 253;

#[derive(Debug, Default)]
pub struct View {
    pub fence: Option<String>,
    pub names: BTreeMap<String, Held>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Held {
    /// Each with its TTL.
    pub addresses: BTreeSet<(IpAddr, u32)>,
    pub has_alias: bool,
    pub owner: Option<String>,
}

pub struct Change {
    pub name: String,
    /// The ownership record that must be there. With `None`, no address and no alias may be there either.
    pub owned_as: Option<String>,
    pub after: Held,
}

pub fn owner_name(name: &str) -> String {
    name.strip_prefix("*.").map_or_else(|| format!("{OWNER}{name}"), |rest| format!("{WILDCARD_OWNER}{rest}"))
}

pub fn owned_by(owner_name: &str) -> Option<String> {
    let wildcard = || owner_name.strip_prefix(WILDCARD_OWNER).map(|rest| format!("*.{rest}"));
    owner_name.strip_prefix(OWNER).map(str::to_owned).or_else(wildcard)
}

pub fn fence(fleet: &str, epoch: Epoch) -> String {
    format!("fleet={fleet} epoch={epoch}")
}

pub fn check_fence(view: &View, fleet: &str, domain: &Hostname, epoch: Epoch) -> Result<(), Rejected> {
    let Some(fence) = &view.fence else { return Ok(()) };
    let theirs = fence.strip_prefix(&format!("fleet={fleet} epoch=")).and_then(|epoch| {
        let (incarnation, index) = epoch.split_once('.')?;
        Some(Epoch { incarnation: incarnation.parse().ok()?, index: index.parse().ok()? })
    });
    match theirs {
        Some(theirs) if theirs <= epoch => Ok(()),
        Some(theirs) => Err(Rejected(format!("a later leader has written there, at epoch {theirs}"))),
        None => Err(Rejected(format!(
            "another fleet publishes there; to take over, delete the TXT record {FENCE}{domain}, and each name with its {OWNER} record"
        ))),
    }
}

/// The changes, and the names that cannot be published because they are someone else's.
pub fn changes(
    view: &View,
    table: &TrafficTable,
    domain: &Hostname,
    fleet: &str,
) -> (Vec<Change>, Vec<String>) {
    let ours = format!("fleet={fleet} ");
    let mark = format!("{ours}incarnation={} domain={domain}", table.epoch.incarnation);
    // A TXT string holds 255 bytes.
    let mark = mark[..mark.len().min(255)].to_owned();
    let (mut changes, mut refused, mut wanted) = (Vec::new(), Vec::new(), BTreeSet::new());
    for record in table.records_in(domain) {
        let name = record.hostname.as_str();
        wanted.insert(name);
        let held = view.names.get(name).cloned().unwrap_or_default();
        let ttl = record.ttl.as_secs().min(i32::MAX as u64) as u32;
        let addresses = BTreeSet::from_iter(record.addresses().into_iter().map(|address| (address, ttl)));
        let after = Held { addresses, has_alias: false, owner: Some(mark.clone()) };
        let is_free = held.owner.as_ref().map_or(held.addresses.is_empty(), |owner| owner.starts_with(&ours));
        if !is_free || held.has_alias || owner_name(name).len() > MAX_NAME {
            refused.push(name.to_owned());
        } else if after != held && !after.addresses.is_empty() {
            changes.push(Change { name: name.to_owned(), owned_as: held.owner, after });
        }
    }
    // What an earlier incarnation wrote stays: a control plane that starts empty must delete nothing.
    let gone = view
        .names
        .iter()
        .filter(|(name, held)| held.owner.as_ref() == Some(&mark) && !wanted.contains(name.as_str()));
    changes.extend(gone.map(|(name, held)| Change {
        name: name.clone(),
        owned_as: held.owner.clone(),
        after: Held::default(),
    }));
    (changes, refused)
}
