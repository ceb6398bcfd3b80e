//! A hub in miniature, for tests.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use outrigger_model::*;
use tokio::sync::watch;

use crate::{DeclareError, Intake, key::Key};

pub fn key(subject: &str) -> Key {
    Key::of_subject(&Subject(subject.to_owned())).unwrap()
}

pub fn app(claim: Claim) -> Arc<App> {
    Arc::new(App {
        origin: Origin { uid: "uid".into(), generation: 1 },
        spec: AppSpec::default(),
        held_placement: None,
        namespace: String::new(),
        declared_suspension: None,
        marked_data: None,
        unrestricted: Default::default(),
        revision: RevisionId::from_digest(&[1; 32]),
        claim,
        order: None,
        plan: Plan::default(),
        version: 1,
        traffic_changed_at: 0,
    })
}

#[derive(Default)]
pub struct FakeHub {
    pub fleet: watch::Sender<Arc<Fleet>>,
    pub pins: watch::Sender<Arc<outrigger_model::traffic::Pins>>,
    /// What every put fails with.
    pub failure: Mutex<Option<DeclareError>>,
    log: Mutex<Vec<String>>,
}

impl FakeHub {
    /// The declarations since the last call.
    pub fn heard(&self) -> Vec<String> {
        std::mem::take(&mut self.log.lock().unwrap())
    }

    pub fn edit<T>(&self, change: impl FnOnce(&mut Fleet) -> T) -> T {
        let mut fleet = Fleet::clone(&self.fleet.borrow());
        let result = change(&mut fleet);
        self.fleet.send_replace(Arc::new(fleet));
        result
    }
}

#[async_trait]
impl Intake for FakeHub {
    fn fleet(&self) -> watch::Receiver<Arc<Fleet>> {
        self.fleet.subscribe()
    }

    fn pins(&self) -> watch::Receiver<Arc<outrigger_model::traffic::Pins>> {
        self.pins.subscribe()
    }

    fn is_current(&self) -> bool {
        true
    }

    fn claims_source(&self) -> bool {
        true
    }

    fn last_report_age(&self, _: &ClusterName) -> Option<Duration> {
        None
    }

    fn primary_source_name(&self, fleet: &Fleet) -> Option<String> {
        fleet.source.as_ref().map(|source| fleet.source_name(source, &[]))
    }

    fn note_read(&self, _: &SourceId) {}

    async fn declare(&self, _: &SourceId, declaration: Declaration<Vec<u8>>) -> Result<(), DeclareError> {
        use Declaration::*;
        if let (Some(error), PutMember { .. } | PutZone { .. } | PutApp { .. }) =
            (&*self.failure.lock().unwrap(), &declaration)
        {
            return Err(error.clone());
        }
        let line = self.edit(|fleet| {
            let (verb, subject) = match declaration {
                PutMember { name, member } => {
                    fleet.members.insert(name.clone(), Arc::new(member));
                    ("put", Subject::member(&name))
                }
                PutZone { name, zone } => {
                    fleet.dns.zones.insert(name.clone(), zone);
                    ("put", Subject::zone(&name))
                }
                PutApp { id, origin, .. } => {
                    let declared = App { origin, ..App::clone(&app(Claim::Declared)) };
                    fleet.apps.insert(id.clone(), Arc::new(declared));
                    ("put", Subject::app(&id))
                }
                RequestBackup { id, .. } => ("back up", Subject::app(&id)),
                DeleteMember { name } => {
                    fleet.members.remove(&name);
                    ("delete", Subject::member(&name))
                }
                DeleteZone { name } => {
                    fleet.dns.zones.remove(&name);
                    ("delete", Subject::zone(&name))
                }
                DeleteApp { id, .. } => {
                    fleet.apps.remove(&id);
                    ("delete", Subject::app(&id))
                }
                UnclaimApp { id } => {
                    fleet.apps.insert(id.clone(), app(Claim::Unclaimed));
                    return format!("unclaim {}", Subject::app(&id).0);
                }
                Refuse { subject, message: None } => ("pardon", subject),
                Refuse { subject, message: Some(message) } => {
                    fleet.refusals.insert(subject.clone(), message);
                    return format!("refuse {}", subject.0);
                }
            };
            fleet.refusals.remove(&subject);
            format!("{verb} {}", subject.0)
        });
        self.log.lock().unwrap().push(line);
        Ok(())
    }
}
