//! Says what a writer that has been revoked is waiting for.

use outrigger_model::session::Availability;
use outrigger_model::{WriterLease, WriterRole};

use crate::{context::Context, evidence::own_report, sites::Sites};

/// `app fence` makes two writers if it is run too early, so it is advised only when the agent cannot end the wait.
pub fn describe(context: &Context<'_>, sites: &Sites, writer: &WriterLease) -> String {
    let cluster = &writer.cluster;
    let is_in_time = sites.all.get(cluster).is_some_and(|site| !site.overdue && site.apply_error.is_none());
    // The stop is carried out and proves nothing, as when the writer is an operator's resource or its pod has vanished.
    let has_no_proof = own_report(context, cluster).is_some_and(|report| {
        report.shape.writer_role == Some(WriterRole::Stop { after: writer.token })
            && report.availability == Availability::Available
            && report.fenced != Some(writer.token)
    });
    if writer.is_planned && context.is_reporting(cluster) && is_in_time && !has_no_proof {
        writer.being_stopped()
    } else {
        writer.awaiting_fence(context.id)
    }
}
