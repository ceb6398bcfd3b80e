//! Parts that successive states have in common, and finding those that differ.

use std::{
    collections::BTreeMap,
    ops::{Deref, DerefMut},
    sync::Arc,
};

use itertools::{EitherOrBoth, Itertools};
use serde::{Deserialize, Serialize};

/// Copied only when it is written to. Two that have not been since compare equal at once.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Shared<T: Eq>(Arc<T>);

impl<T: Eq> From<T> for Shared<T> {
    fn from(value: T) -> Self {
        Self(Arc::new(value))
    }
}

impl<T: Eq> Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: Eq + Clone> DerefMut for Shared<T> {
    fn deref_mut(&mut self) -> &mut T {
        Arc::make_mut(&mut self.0)
    }
}

impl<'a, K: Eq, V: Eq> IntoIterator for &'a Shared<BTreeMap<K, V>> {
    type Item = (&'a K, &'a V);
    type IntoIter = std::collections::btree_map::Iter<'a, K, V>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

/// Each key whose value differs, with the old value and the new. Both lists are sorted by key.
pub fn differences<K: Ord, V: PartialEq>(
    old: impl IntoIterator<Item = (K, V)>,
    new: impl IntoIterator<Item = (K, V)>,
) -> impl Iterator<Item = (K, Option<V>, Option<V>)> {
    side_by_side(old, new).filter(|(_, old, new)| old != new)
}

/// Every key of two lists that are sorted by it, with its value in each.
pub fn side_by_side<K: Ord, Old, New>(
    old: impl IntoIterator<Item = (K, Old)>,
    new: impl IntoIterator<Item = (K, New)>,
) -> impl Iterator<Item = (K, Option<Old>, Option<New>)> {
    old.into_iter().merge_join_by(new, |(one, _), (other, _)| one.cmp(other)).map(|pair| match pair {
        EitherOrBoth::Left((key, old)) => (key, Some(old), None),
        EitherOrBoth::Right((key, new)) => (key, None, Some(new)),
        EitherOrBoth::Both((key, old), (_, new)) => (key, Some(old), Some(new)),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_left_changed_and_came_differs_and_nothing_else() {
        let found =
            Vec::from_iter(differences([(1, 'a'), (2, 'b'), (3, 'c')], [(2, 'b'), (3, 'x'), (4, 'd')]));
        assert_eq!(found, [(1, Some('a'), None), (3, Some('c'), Some('x')), (4, None, Some('d'))]);
    }
}
