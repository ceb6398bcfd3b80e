//! Keeps two apps from creating one object at the same moment, when neither can see that it is the other's.

use std::{
    collections::BTreeSet,
    sync::{Mutex, PoisonError},
};

use crate::{member::ApiError, object::ObjectKey};

#[derive(Default)]
pub struct CreationLocks(Mutex<BTreeSet<ObjectKey>>);

/// Held for one pass.
pub struct CreationLock<'a> {
    claims: &'a CreationLocks,
    keys: Vec<ObjectKey>,
}

impl CreationLocks {
    pub fn take(&self, keys: Vec<ObjectKey>) -> Result<CreationLock<'_>, ApiError> {
        let mut taken = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(key) = keys.iter().find(|key| taken.contains(*key)) {
            return Err(ApiError::Unavailable(format!("another app is applying {key}")));
        }
        taken.extend(keys.iter().cloned());
        Ok(CreationLock { claims: self, keys })
    }
}

impl Drop for CreationLock<'_> {
    fn drop(&mut self) {
        let mut taken = self.claims.0.lock().unwrap_or_else(PoisonError::into_inner);
        self.keys.iter().for_each(|key| _ = taken.remove(key));
    }
}
