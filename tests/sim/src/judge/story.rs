//! What each committed entry adds to a run's timeline. Nothing here is judged.

use outrigger_model::Fleet;
use outrigger_state::{Change, Command};

use crate::{env::Env, revision::replicas};

pub fn tell(env: &mut Env, command: &Command, before: &Fleet, after: &Fleet) {
    if env.story.is_none() {
        return;
    }
    let index = after.epoch.index;
    for event in after.trail.events.iter().skip_while(|event| before.trail.events.contains(event)) {
        let app = event.note.app.as_ref().map_or(String::new(), |app| format!("{app}: "));
        env.tell(format_args!("entry {index}: {} {app}{}", event.note.kind, event.note.message));
    }
    for (id, app) in after.apps.iter().filter(|(id, app)| before.apps.get(id) != Some(app)) {
        if matches!(command.change, Change::Declare { .. }) {
            env.tell(format_args!("entry {index}: {id} is {:?}", app.spec));
        }
        let sites = app.plan.sites.iter().map(|(cluster, site)| {
            let overdue = if site.overdue { " overdue" } else { "" };
            let writer_role =
                site.shape.writer_role.map_or(String::new(), |writer_role| format!(" {writer_role:?}"));
            let (revision, pods) = (&site.revision.as_str()[..12], replicas(&site.revision, &site.shape));
            format!(
                "{cluster} {} {:?} {}{overdue} {revision}x{pods}{writer_role}",
                site.role, site.traffic, site.health
            )
        });
        env.tell(format_args!("entry {index}: {id} has [{}]", Vec::from_iter(sites).join(", ")));
    }
}
