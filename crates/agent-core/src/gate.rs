//! Which of the hubs' instructions an agent obeys: the newest, from whichever hub sends it first.

use std::sync::Arc;

use outrigger_model::session::Work;
use outrigger_model::{Bug, Epoch};

#[derive(Debug, Clone, Copy)]
pub struct Gate {
    /// The highest epoch that an earlier run obeyed.
    pub floor: Epoch,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Offer {
    Taken,
    Repeated,
    /// Routine: one hub is always the last to learn of a change.
    Older,
}

impl Gate {
    pub fn highest(self, current: Option<&Work>) -> Epoch {
        current.map_or(self.floor, |work| work.epoch)
    }

    pub fn offer(self, current: &mut Option<Arc<Work>>, offered: Work) -> Offer {
        if offered.epoch < self.highest(current.as_deref()) && !Bug::ObeyOldEpochs.is_on() {
            return Offer::Older;
        }
        if current.as_deref() == Some(&offered) {
            return Offer::Repeated;
        }
        *current = Some(Arc::new(offered));
        Offer::Taken
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_below_the_highest_epoch_is_refused() {
        let epoch = |incarnation, index| Epoch { incarnation, index };
        let (gate, mut current) = (Gate { floor: epoch(1, 10) }, None);
        let cases = [
            ("below what was stored", epoch(1, 9), Offer::Older, None),
            ("what was stored", epoch(1, 10), Offer::Taken, Some(epoch(1, 10))),
            ("newer", epoch(1, 12), Offer::Taken, Some(epoch(1, 12))),
            ("the same from another hub", epoch(1, 12), Offer::Repeated, Some(epoch(1, 12))),
            ("from a hub that is behind", epoch(1, 11), Offer::Older, Some(epoch(1, 12))),
            ("after a restore", epoch(2, 1), Offer::Taken, Some(epoch(2, 1))),
        ];
        for (name, offered, outcome, obeyed) in cases {
            assert_eq!(
                gate.offer(&mut current, Work { epoch: offered, ..Work::default() }),
                outcome,
                "{name}"
            );
            assert_eq!(current.as_ref().map(|work| work.epoch), obeyed, "{name}");
        }
    }
}
