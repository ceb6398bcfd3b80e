//! Decides what a reconcile does.

pub const FINALIZER: &str = "outrigger.dev/cleanup";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    /// This hub has not caught up with a leader.
    Unsure,
    Primary,
    /// The fleet has no primary source, and this hub does not claim it. Another that watches the same
    /// API may.
    Unchosen,
    Secondary,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Step {
    Nothing,
    /// Say that an edit is waiting, unless its status already speaks of it.
    Wait,
    /// Add the finalizer, and put the resource into the fleet.
    Declare,
    /// Take it out of the fleet if its deletion was meant, then drop the finalizer.
    Depart,
    /// Drop the finalizer, and leave the fleet alone.
    Release,
    /// Say that it is ignored.
    Ignore,
}

pub fn step(standing: Standing, is_deleting: bool, has_finalizer: bool) -> Step {
    match (standing, is_deleting, has_finalizer) {
        (_, true, false) | (Standing::Unsure, true, _) => Step::Nothing,
        (Standing::Unsure, false, _) => Step::Wait,
        (Standing::Primary, false, _) => Step::Declare,
        (Standing::Primary, true, true) => Step::Depart,
        (Standing::Secondary, _, true) | (Standing::Unchosen, true, true) => Step::Release,
        (Standing::Secondary | Standing::Unchosen, false, _) => Step::Ignore,
    }
}

#[cfg(test)]
mod tests {
    use super::{Standing::*, *};

    #[test]
    fn only_a_deletion_under_our_finalizer_in_the_primary_source_departs() {
        let cases = [
            ("deleted", Primary, true, true, Step::Depart),
            ("held only by another's finalizer", Primary, true, false, Step::Nothing),
            ("deleted without a quorum", Unsure, true, true, Step::Nothing),
            ("deleted in a former source", Secondary, true, true, Step::Release),
            ("left in a former source", Secondary, false, true, Step::Release),
            ("made in another source", Secondary, false, false, Step::Ignore),
            ("about to be claimed by another hub", Unchosen, false, true, Step::Ignore),
            ("made", Primary, false, false, Step::Declare),
        ];
        for (name, standing, is_deleting, has_finalizer, expected) in cases {
            assert_eq!(step(standing, is_deleting, has_finalizer), expected, "{name}");
        }
    }
}
