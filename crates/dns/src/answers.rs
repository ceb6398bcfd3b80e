//! Every name that exists, by its lower-case form on the wire.

use std::sync::Arc;

use foldhash::HashMap;
use outrigger_model::Hostname;
use outrigger_model::traffic::{Record, TrafficTable};

use crate::{
    host::Host,
    zone::{self, Apex},
};

/// Everything that a server says. Immutable: make another for each change.
#[derive(Debug, Clone, Default)]
pub struct Answers {
    source: Arc<TrafficTable>,
    apexes: Arc<[Apex]>,
    /// Also those that only have children.
    names: Arc<HashMap<Arc<[u8]>, Node>>,
}

#[derive(Debug, Clone, Default)]
struct Node {
    zone: usize,
    /// That of a name server is never given to a record: that would hand an app the whole zone.
    is_name_server: bool,
    host: Option<Arc<Host>>,
    /// The host of `*` below it.
    wildcard: Option<Arc<Host>>,
}

pub(crate) struct Found<'a> {
    pub apex: &'a Apex,
    pub exists: bool,
    pub host: Option<&'a Host>,
}

fn key(name: &str) -> Arc<[u8]> {
    zone::labels(name).into_iter().chain([0]).collect()
}

impl Answers {
    pub fn new(table: Arc<TrafficTable>) -> Self {
        let apexes = table.zones.iter().map(|zone| Apex::new(zone, &table)).collect();
        let mut answers = Self { source: table.clone(), apexes, names: Arc::default() };
        for zone in &table.zones {
            answers.add_name(&zone.domain);
            for server in zone::name_servers(zone) {
                answers.set(&zone::name_server_record(&table, server), true);
            }
        }
        table.records.iter().for_each(|record| answers.set(record, false));
        answers
    }

    /// A failover changes a few records and a new app adds some, so only those are encoded. They are returned
    /// too, along with all that follow a record that has gone or moved.
    pub fn next(&self, table: Arc<TrafficTable>) -> (Self, Vec<Arc<Record>>) {
        let mut old = self.source.records.iter().peekable();
        let is_new = |new: &&Arc<Record>| {
            old.next_if(|old| Arc::ptr_eq(old, new) || old.hostname == new.hostname)
                .is_none_or(|old| old != *new)
        };
        let changed = Vec::from_iter(table.records.iter().filter(is_new).cloned());
        // Any that is left over has gone or moved.
        if self.source.zones != table.zones || old.next().is_some() {
            return (Self::new(table), changed);
        }
        let mut next = Self { source: table.clone(), ..self.clone() };
        for record in &changed {
            next.set(record, false);
        }
        (next, changed)
    }

    pub fn table(&self) -> &Arc<TrafficTable> {
        &self.source
    }

    fn zone_of(&self, name: &Hostname) -> Option<usize> {
        let zones = self.source.zones.iter().enumerate().filter(|(_, zone)| name.is_within(&zone.domain));
        zones.max_by_key(|(_, zone)| zone.domain.as_str().len()).map(|(index, _)| index)
    }

    /// Adds the names above it too, as far as they are in a zone.
    fn add_name(&mut self, name: &Hostname) -> Option<&mut Node> {
        let (zone, key) = (self.zone_of(name)?, key(name.as_str()));
        if !self.names.contains_key(&key)
            && let Some(parent) = name.as_str().split_once('.').and_then(|(_, parent)| parent.parse().ok())
        {
            self.add_name(&parent);
        }
        Some(Arc::make_mut(&mut self.names).entry(key).or_insert(Node { zone, ..Node::default() }))
    }

    fn set(&mut self, record: &Record, is_name_server: bool) {
        let source = self.source.clone();
        let Some(node) = self.add_name(&record.hostname).filter(|node| !node.is_name_server) else { return };
        let host = Arc::new(Host::new(record, &source.zones[node.zone].areas));
        (node.host, node.is_name_server) = (Some(host.clone()), is_name_server);
        if let Some(parent) = record
            .hostname
            .under_wildcard()
            .and_then(|parent| Arc::make_mut(&mut self.names).get_mut(&key(parent)))
        {
            parent.wildcard = Some(host);
        }
    }

    pub(crate) fn serial(&self) -> u32 {
        zone::serial(&self.source)
    }

    /// `None` outside our zones. Only the wildcard under the closest name that exists can match (RFC 4592).
    pub(crate) fn find(&self, name: &[u8]) -> Option<Found<'_>> {
        if let Some(node) = self.names.get(name) {
            return Some(Found {
                apex: self.apexes.get(node.zone)?,
                exists: true,
                host: node.host.as_deref(),
            });
        }
        let mut rest = name;
        loop {
            rest = rest.get(1 + usize::from(*rest.first()?)..)?;
            if let Some(node) = self.names.get(rest) {
                let host = node.wildcard.as_deref();
                return Some(Found { apex: self.apexes.get(node.zone)?, exists: host.is_some(), host });
            }
        }
    }
}
