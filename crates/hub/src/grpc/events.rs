//! Reading the audit trail, once or as it grows. Sequences are the same on every hub, so a reader can
//! go on anywhere.

use std::{sync::Arc, time::Duration};

use futures::{StreamExt, stream, stream::BoxStream};
use outrigger_model::access::Rights;
use outrigger_model::status::UNNAMED_SOURCE;
use outrigger_model::{AppId, ClusterName, Event, EventKind, Fleet, SourceId, WallTime};
use outrigger_wire::{
    Caller,
    admin::{self, ListEventsRequest, ListEventsResponse, WatchEventsResponse},
};
use tonic::Status;

use super::{
    access::rights_of,
    invalid, optional,
    views::{text, timestamp},
};
use crate::hub::Hub;

/// Readers take a few of these in silence for a frozen hub.
const KEEPALIVE: Duration = Duration::from_secs(1);
const MAX_KINDS: usize = 64;

pub type Watch = BoxStream<'static, Result<WatchEventsResponse, Status>>;

pub fn list(hub: &Hub, rights: &Rights, request: ListEventsRequest) -> Result<ListEventsResponse, Status> {
    hub.group()?;
    let mut reader = Reader::new(request)?;
    let events = name_sources(hub, reader.read(&hub.view(), rights));
    Ok(ListEventsResponse { events, last_sequence: reader.after })
}

/// Nothing is queued: the trail is read when the client can take more, and a slow one is told what it missed.
pub fn watch(hub: Arc<Hub>, caller: Caller, request: ListEventsRequest) -> Result<Watch, Status> {
    let reader = Reader::new(request)?;
    let mut commits = hub.fleet.subscribe();
    commits.mark_changed();
    let responses = stream::try_unfold(
        (hub, caller, commits, reader),
        |(hub, caller, mut commits, mut reader)| async move {
            let _ = tokio::time::timeout(KEEPALIVE, commits.changed()).await;
            if !hub.is_current() {
                return Err(Status::unavailable("it is not in touch with a leader"));
            }
            let fleet = hub.view();
            let response = WatchEventsResponse {
                dropped: reader.dropped(&fleet),
                events: name_sources(&hub, reader.read(&fleet, &rights_of(&hub, &caller)?)),
                last_sequence: reader.after,
                hub: hub.identity.name.to_string(),
            };
            Ok(Some((response, (hub, caller, commits, reader))))
        },
    );
    Ok(responses.boxed())
}

/// The trail holds a source's id, since every hub must write the same words there. Readers are given its name.
pub fn name_sources(hub: &Hub, mut events: Vec<admin::Event>) -> Vec<admin::Event> {
    let kinds = [EventKind::SourceClaimed, EventKind::SourcePromoted].map(|kind| kind.to_string());
    for event in events.iter_mut().filter(|event| kinds.contains(&event.kind)) {
        let Some((start, rest)) = event.message.split_once(" read from ") else { continue };
        // An operator's reason may follow, in brackets.
        let (id, reason) = rest.split_at(rest.find(" (").unwrap_or(rest.len()));
        let name = hub.source_readers.name(&hub.view(), &SourceId(id.to_owned()));
        // For a source of the past that nobody knows any more, the id says more.
        if name != UNNAMED_SOURCE {
            event.message = format!("{start} read from {name}{reason}");
        }
    }
    events
}

struct Reader {
    after: u64,
    /// These two hold for the first reading only.
    limit: Option<usize>,
    since: Option<WallTime>,
    app: Option<AppId>,
    cluster: Option<ClusterName>,
    kinds: Vec<EventKind>,
    actor: String,
    order: Option<u64>,
    warnings_only: bool,
    acts_only: bool,
}

impl Reader {
    fn new(request: ListEventsRequest) -> Result<Self, Status> {
        if request.kinds.len() > MAX_KINDS {
            return Err(invalid(format!("name at most {MAX_KINDS} kinds of event")));
        }
        let age = request.since.map(Duration::try_from).transpose();
        let since = age.map_err(|_| invalid("since must not be negative"))?.map(|age| {
            let age = u64::try_from(age.as_millis()).unwrap_or(u64::MAX);
            WallTime(outrigger_wire::wall_time().0.saturating_sub(age))
        });
        let since_time = request.since_time.map(|time| {
            let millis = time.seconds.saturating_mul(1000).saturating_add(i64::from(time.nanos) / 1_000_000);
            WallTime(u64::try_from(millis).unwrap_or(0))
        });
        Ok(Self {
            after: request.after,
            limit: (request.limit > 0).then_some(request.limit as usize),
            since: since_time.or(since),
            app: optional(&request.app)?,
            cluster: optional(&request.cluster)?,
            kinds: request.kinds.iter().map(|kind| parse_kind(kind)).collect::<Result<_, _>>()?,
            actor: request.actor,
            order: (request.order_id > 0).then_some(request.order_id),
            warnings_only: request.warnings_only,
            acts_only: request.acts_only,
        })
    }

    /// A reader that starts at 0 asked only for what is kept.
    fn dropped(&self, fleet: &Fleet) -> u64 {
        let oldest = fleet.trail.events.front().filter(|_| self.after > 0);
        oldest.map_or(0, |oldest| oldest.sequence.saturating_sub(self.after).saturating_sub(1))
    }

    fn read(&mut self, fleet: &Fleet, rights: &Rights) -> Vec<admin::Event> {
        let (limit, since) = (self.limit.take().unwrap_or(usize::MAX), self.since.take().unwrap_or_default());
        let older = self.older_acts(fleet);
        let newest_first =
            fleet.trail.events.iter().rev().take_while(|event| event.sequence > self.after).chain(older);
        let may_see =
            |event: &Event| event.note.app.as_ref().map_or(rights.covers_fleet(), |app| rights.covers(app));
        let wanted = newest_first.filter(|event| event.time >= since && may_see(event) && self.wants(event));
        let mut found = Vec::from_iter(wanted.take(if self.acts_only { usize::MAX } else { limit }));
        found.reverse();
        // Acts are read in pages, from the oldest on.
        let page_end = found.get(limit - 1).filter(|_| found.len() > limit).map(|last| last.sequence);
        let events = found.into_iter().take(limit).map(|event| view(event)).collect();
        self.after = self.after.max(page_end.unwrap_or(fleet.last_event()));
        events
    }

    /// Those that have outlasted the routine events of their time, newest first.
    fn older_acts<'a>(&self, fleet: &'a Fleet) -> Vec<&'a Arc<Event>> {
        let unread =
            self.after.saturating_add(1)..fleet.trail.events.front().map_or(0, |oldest| oldest.sequence);
        if unread.is_empty() {
            return Vec::new();
        }
        let mut acts = Vec::from_iter(fleet.trail.acts.iter().filter(|act| unread.contains(&act.sequence)));
        acts.sort_unstable_by_key(|act| std::cmp::Reverse(act.sequence));
        acts
    }

    fn wants(&self, event @ Event { actor, note, .. }: &Event) -> bool {
        let name = actor.split_once(' ').map(|(_, name)| name);
        (self.app.is_none() || note.app == self.app)
            && (self.cluster.is_none() || note.cluster == self.cluster)
            && (self.kinds.is_empty() || self.kinds.contains(&note.kind))
            && (self.actor.is_empty() || *actor == self.actor || name == Some(self.actor.as_str()))
            && (self.order.is_none() || note.order == self.order)
            && (!self.warnings_only || note.kind.is_warning())
            && (!self.acts_only || event.is_act())
    }
}

/// Serde knows every kind, and its error lists them.
fn parse_kind(text: &str) -> Result<EventKind, Status> {
    let text: String = text.chars().take(64).collect();
    serde_json::from_value(text.as_str().into()).map_err(|error| {
        let error = error.to_string().replace('`', "");
        let kinds = error.rsplit("expected ").next().unwrap_or_default();
        invalid(format!("{text:?} is not a kind of event; use {kinds}"))
    })
}

pub fn view(event: &Event) -> admin::Event {
    let note = &event.note;
    admin::Event {
        sequence: event.sequence,
        time: Some(timestamp(event.time)),
        kind: note.kind.to_string(),
        warning: note.kind.is_warning(),
        actor: event.actor.clone(),
        app: text(note.app.as_ref()),
        cluster: text(note.cluster.as_ref()),
        message: note.message.clone(),
        evidence_time: note.evidence_age_ms.map(|age| timestamp(WallTime(event.time.0.saturating_sub(age)))),
        order_id: note.order.unwrap_or(0),
        failover_id: text(note.failover),
        failover_time: note.failover.map(|trace| timestamp(trace.began)),
        evidence: note.evidence.clone().unwrap_or_default(),
        took: note.took_ms.and_then(|took| Duration::from_millis(took).try_into().ok()),
    }
}

#[cfg(test)]
mod tests {
    use std::ops::RangeInclusive;

    use outrigger_model::Note;

    use super::*;

    fn trail(sequences: RangeInclusive<u64>) -> Fleet {
        let events = sequences.map(|sequence| {
            let note = Note::new(EventKind::Frozen, "");
            Arc::new(Event { sequence, time: WallTime(0), actor: String::new(), request_id: None, note })
        });
        Fleet {
            trail: outrigger_model::AuditTrail { events: events.collect(), ..Default::default() },
            ..Fleet::default()
        }
    }

    #[test]
    fn a_reader_gets_each_event_once_and_learns_what_the_trail_dropped() {
        let mut reader = Reader::new(ListEventsRequest { limit: 1, ..Default::default() }).unwrap();
        for (name, kept, dropped, expected) in [
            ("the limit holds at first", 3..=5, 0, vec![5]),
            ("and not later", 3..=7, 0, vec![6, 7]),
            ("a hub that is behind", 3..=6, 0, vec![]),
            ("nothing unread was dropped", 8..=8, 0, vec![8]),
            ("two were dropped", 11..=12, 2, vec![11, 12]),
        ] {
            let fleet = trail(kept);
            assert_eq!(reader.dropped(&fleet), dropped, "{name}");
            assert_eq!(
                Vec::from_iter(reader.read(&fleet, &Rights::ALL).iter().map(|it| it.sequence)),
                expected,
                "{name}"
            );
        }
    }

    #[test]
    fn acts_outlast_routine_events_and_are_read_in_pages() {
        let mut fleet = trail(8..=9);
        for event in trail(1..=3).trail.events {
            fleet.trail.acts.keep(&Arc::new(Event { actor: "user admin".into(), ..Event::clone(&event) }));
        }
        let read = |after, limit, acts_only| {
            let mut reader =
                Reader::new(ListEventsRequest { after, limit, acts_only, ..Default::default() }).unwrap();
            (Vec::from_iter(reader.read(&fleet, &Rights::ALL).iter().map(|it| it.sequence)), reader.after)
        };
        assert_eq!(read(0, 4, false), (vec![2, 3, 8, 9], 9));
        assert_eq!(read(0, 2, true), (vec![1, 2], 2));
        assert_eq!(read(2, 2, true), (vec![3], 9));
    }
}
