//! Lets equal lists share one allocation. Most installations of an add-on carry the same owners and
//! annotations, which would otherwise be the larger part of the cache.

use std::{collections::BTreeSet, sync::Arc};

use parking_lot::Mutex;

pub(crate) struct Pool<T: ?Sized>(Mutex<Lists<T>>);

struct Lists<T: ?Sized> {
    all: BTreeSet<Arc<T>>,
    sweep_at: usize,
}

impl<T: Ord + ?Sized> Pool<T> {
    pub(crate) const fn new() -> Self {
        Self(Mutex::new(Lists { all: BTreeSet::new(), sweep_at: 0 }))
    }

    pub(crate) fn share(&self, list: impl std::borrow::Borrow<T> + Into<Arc<T>>) -> Arc<T> {
        let mut lists = self.0.lock();
        if let Some(known) = lists.all.get(list.borrow()) {
            return Arc::clone(known);
        }
        // Sweeping each time the pool has doubled keeps the cost of an insertion constant.
        if lists.all.len() >= lists.sweep_at {
            lists.all.retain(|known| Arc::strong_count(known) > 1);
            lists.sweep_at = 2 * lists.all.len();
        }
        let list = list.into();
        lists.all.insert(Arc::clone(&list));
        list
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_in_use_are_shared_and_the_others_do_not_pile_up() {
        let pool = Pool::<[i32]>::new();
        let kept = pool.share(vec![-1]);
        for n in 0..1000 {
            assert_eq!(*pool.share(vec![n]), [n]);
        }
        assert!(Arc::ptr_eq(&kept, &pool.share(vec![-1])));
        assert_eq!(pool.0.lock().all.len(), 2);
    }
}
