//! The difference between two versions of an agent's work or report, so that a change costs what it changes.

use std::{collections::BTreeMap, sync::Arc};

use crate::{
    AppId,
    access::Revoked,
    differences,
    session::{Assignment, Preflight, ProbeKey, ProbeTarget, Report, Work},
};

/// `changed` is whole but for its lists, which hold only the entries that are new or different.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Delta<Whole> {
    pub changed: Whole,
    pub dropped: Dropped,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Dropped {
    /// Assignments, or reports of sites.
    pub sites: Vec<AppId>,
    pub probes: Vec<ProbeKey>,
    pub preflights: Vec<AppId>,
    pub last_known_apps: Vec<AppId>,
}

/// An entry of one of [`Work`]'s sorted lists.
pub trait Keyed: Eq {
    type Key: Ord;

    fn key(&self) -> Self::Key;
}

impl Keyed for Assignment {
    type Key = AppId;

    fn key(&self) -> AppId {
        self.app.clone()
    }
}

impl Keyed for Preflight {
    type Key = AppId;

    fn key(&self) -> AppId {
        self.app.clone()
    }
}

impl Keyed for ProbeTarget {
    type Key = ProbeKey;

    fn key(&self) -> ProbeKey {
        ProbeTarget::key(self)
    }
}

fn keyed<T: Keyed>(list: &[Arc<T>]) -> impl Iterator<Item = (T::Key, &Arc<T>)> {
    list.iter().map(|entry| (entry.key(), entry))
}

fn compare_lists<T: Keyed>(old: &[Arc<T>], new: &[Arc<T>], dropped: &mut Vec<T::Key>) -> Vec<Arc<T>> {
    let mut changed = Vec::new();
    for (key, _, entry) in differences(keyed(old), keyed(new)) {
        match entry {
            Some(entry) => changed.push(entry.clone()),
            None => dropped.push(key),
        }
    }
    changed
}

fn apply_to_list<T: Keyed>(old: &[Arc<T>], changed: Vec<Arc<T>>, dropped: &[T::Key]) -> Vec<Arc<T>> {
    let mut list = old.to_vec();
    let find = |list: &[Arc<T>], key: &T::Key| list.binary_search_by(|entry| entry.key().cmp(key));
    for key in dropped {
        if let Ok(at) = find(&list, key) {
            list.remove(at);
        }
    }
    for entry in changed {
        match find(&list, &entry.key()) {
            Ok(at) => list[at] = entry,
            Err(at) => list.insert(at, entry),
        }
    }
    list
}

fn share_list<T: Keyed>(list: &mut [Arc<T>], held: &[Arc<T>]) {
    for entry in list {
        let key = entry.key();
        share(entry, held.binary_search_by(|other| other.key().cmp(&key)).ok().map(|at| &held[at]));
    }
}

fn share<T: Eq>(entry: &mut Arc<T>, held: Option<&Arc<T>>) {
    if let Some(same) = held.filter(|held| *held == entry) {
        *entry = same.clone();
    }
}

fn compare_maps<K: Ord + Clone, V: PartialEq + Clone>(
    old: &BTreeMap<K, V>,
    new: &BTreeMap<K, V>,
    dropped: &mut Vec<K>,
) -> BTreeMap<K, V> {
    let mut changed = BTreeMap::new();
    for (key, _, value) in differences(old, new) {
        match value {
            Some(value) => drop(changed.insert(key.clone(), value.clone())),
            None => dropped.push(key.clone()),
        }
    }
    changed
}

fn apply_to_map<K: Ord, V>(
    mut map: BTreeMap<K, V>,
    changed: BTreeMap<K, V>,
    dropped: &[K],
) -> BTreeMap<K, V> {
    dropped.iter().for_each(|key| drop(map.remove(key)));
    map.extend(changed);
    map
}

impl Work {
    pub fn since(&self, old: &Self) -> Delta<Self> {
        let (mut dropped, none) = (Dropped::default(), BTreeMap::new());
        let known = old.last_known_apps.as_ref().unwrap_or(&none);
        let changed = Self {
            assignments: compare_lists(&old.assignments, &self.assignments, &mut dropped.sites),
            probes: compare_lists(&old.probes, &self.probes, &mut dropped.probes),
            preflights: compare_lists(&old.preflights, &self.preflights, &mut dropped.preflights),
            last_known_apps: self
                .last_known_apps
                .as_ref()
                .map(|new| compare_maps(known, new, &mut dropped.last_known_apps)),
            revoked: if self.revoked == old.revoked { Revoked::default() } else { self.revoked.clone() },
            epoch: self.epoch,
            hubs: self.hubs.clone(),
            addresses: self.addresses.clone(),
            probe_ranges: self.probe_ranges.clone(),
            labels: self.labels.clone(),
            trust_generation: self.trust_generation,
        };
        Delta { changed, dropped }
    }

    pub fn with_delta(&self, Delta { changed, dropped }: Delta<Self>) -> Self {
        let last_known_apps = self.last_known_apps.clone().zip(changed.last_known_apps);
        Self {
            assignments: apply_to_list(&self.assignments, changed.assignments, &dropped.sites),
            probes: apply_to_list(&self.probes, changed.probes, &dropped.probes),
            preflights: apply_to_list(&self.preflights, changed.preflights, &dropped.preflights),
            last_known_apps: last_known_apps
                .map(|(old, new)| apply_to_map(old, new, &dropped.last_known_apps)),
            revoked: if changed.revoked.is_empty() { self.revoked.clone() } else { changed.revoked },
            ..changed
        }
    }

    /// Swaps each entry for `held`'s, where the two are equal.
    pub fn share_with(&mut self, held: &Self) {
        share_list(&mut self.assignments, &held.assignments);
        share_list(&mut self.probes, &held.probes);
        share_list(&mut self.preflights, &held.preflights);
        if let Some((last_known_apps, held)) =
            self.last_known_apps.as_mut().zip(held.last_known_apps.as_ref())
        {
            last_known_apps.iter_mut().for_each(|(app, last_known)| share(last_known, held.get(app)));
        }
    }
}

impl Report {
    /// Its `capacity` is `None` if that has not changed either, so the loss of it takes a whole report.
    pub fn since(&self, old: &Self) -> Option<Delta<Self>> {
        let mut dropped = Dropped::default();
        let changed = Self {
            version: self.version,
            api_reachable: self.api_reachable,
            reached_regions: self.reached_regions.clone(),
            sites: compare_maps(&old.sites, &self.sites, &mut dropped.sites),
            probes: compare_maps(&old.probes, &self.probes, &mut dropped.probes),
            capacity: self.capacity.clone().filter(|_| self.capacity != old.capacity),
            only_namespaces: self.only_namespaces.clone(),
            preflights: compare_maps(&old.preflights, &self.preflights, &mut dropped.preflights),
            trust_generation: self.trust_generation,
            feature_level: self.feature_level,
            last_known_state_problem: self.last_known_state_problem.clone(),
        };
        (self.capacity.is_some() || old.capacity.is_none()).then_some(Delta { changed, dropped })
    }

    pub fn with_delta(self, Delta { changed, dropped }: Delta<Self>) -> Self {
        Self {
            sites: apply_to_map(self.sites, changed.sites, &dropped.sites),
            probes: apply_to_map(self.probes, changed.probes, &dropped.probes),
            preflights: apply_to_map(self.preflights, changed.preflights, &dropped.preflights),
            capacity: changed.capacity.or(self.capacity),
            ..changed
        }
    }
}
