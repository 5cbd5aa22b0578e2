//! What the Hubside services share.
pub mod quantity;
