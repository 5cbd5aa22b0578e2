//! What the Hubside services share.
pub mod manifest;
pub mod quantity;
