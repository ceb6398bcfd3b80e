//! Objects that were read a moment ago. When a namespace's apps all arrive, each would otherwise ask whether it exists.

use std::{
    collections::BTreeMap,
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use crate::{member::Live, object::ObjectKey};

/// A pass that counts on one that has gone meanwhile fails, and is tried again.
const KEPT: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Recent(Mutex<BTreeMap<ObjectKey, (Instant, Live)>>);

impl Recent {
    pub fn find(&self, key: &ObjectKey, now: Instant) -> Option<Live> {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.retain(|_, (read_at, _)| now < *read_at + KEPT);
        all.get(key).map(|(_, live)| live.clone())
    }

    pub fn keep(&self, key: &ObjectKey, live: &Live, now: Instant) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(key.clone(), (now, live.clone()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_was_read_is_forgotten_after_a_moment() {
        let (recent, now, live) = (Recent::default(), Instant::now(), Live("it".into()));
        let key = |name| ObjectKey::new("", "Namespace", "", name);
        recent.keep(&key("shop"), &live, now);
        assert_eq!(recent.find(&key("other"), now), None);
        assert_eq!(recent.find(&key("shop"), now + KEPT / 2), Some(live));
        assert_eq!(recent.find(&key("shop"), now + KEPT), None);
    }
}
