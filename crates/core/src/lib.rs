//! What the Hubside services share.
