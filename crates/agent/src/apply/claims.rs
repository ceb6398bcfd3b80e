//! Keeps two apps from creating one object at the same moment, when neither can see that it is the other's.

use std::{
    collections::BTreeSet,
    sync::{Mutex, PoisonError},
};

use crate::{member::ApiError, object::ObjectKey};

#[derive(Default)]
pub struct Claims(Mutex<BTreeSet<ObjectKey>>);

/// Held for one pass.
pub struct Claim<'a> {
    claims: &'a Claims,
    keys: Vec<ObjectKey>,
}

impl Claims {
    pub fn take(&self, keys: Vec<ObjectKey>) -> Result<Claim<'_>, ApiError> {
        let mut taken = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(key) = keys.iter().find(|key| taken.contains(*key)) {
            return Err(ApiError::Unavailable(format!("another app is applying {key}")));
        }
        taken.extend(keys.iter().cloned());
        Ok(Claim { claims: self, keys })
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        let mut taken = self.claims.0.lock().unwrap_or_else(PoisonError::into_inner);
        self.keys.iter().for_each(|key| _ = taken.remove(key));
    }
}
