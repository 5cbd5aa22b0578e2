//! Stores equal values once. The objects of a fleet repeat the same names and lists many times.

use std::{borrow::Borrow, collections::HashSet, hash::Hash, sync::Arc};

use parking_lot::Mutex;

/// Hands out one `Arc` for equal values, and forgets those that nobody holds.
#[derive(Debug)]
pub struct Pool<T: ?Sized>(Mutex<Option<Values<T>>>);

#[derive(Debug)]
struct Values<T: ?Sized> {
    all: HashSet<Arc<T>>,
    sweep_at: usize,
}

impl<T: ?Sized> Default for Pool<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: ?Sized> Pool<T> {
    /// An empty pool, for a `static`.
    pub const fn new() -> Self {
        Self(Mutex::new(None))
    }
}

impl<T: ?Sized + Eq + Hash> Pool<T> {
    /// The pool's copy of `value`, which may be a `T`, a `Vec` for a slice, or a `&str`.
    pub fn share(&self, value: impl Borrow<T> + Into<Arc<T>>) -> Arc<T> {
        let mut values = self.0.lock();
        let Values { all, sweep_at } =
            values.get_or_insert_with(|| Values { all: HashSet::new(), sweep_at: 0 });
        if let Some(known) = all.get(value.borrow()) {
            return Arc::clone(known);
        }
        // Sweeping after a quarter's growth costs a constant for each value, and bounds the waste.
        if all.len() >= *sweep_at {
            all.retain(|known| Arc::strong_count(known) > 1);
            *sweep_at = all.len() * 5 / 4 + 16;
        }
        let value = value.into();
        all.insert(Arc::clone(&value));
        value
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_in_use_are_shared_and_the_others_do_not_pile_up() {
        let pool = Pool::<[i32]>::new();
        let kept = pool.share(vec![-1]);
        for n in 0..1000 {
            assert_eq!(*pool.share(vec![n]), [n]);
        }
        assert!(Arc::ptr_eq(&kept, &pool.share(vec![-1])));
        assert!(pool.0.lock().as_ref().unwrap().all.len() <= 17);
    }
}
