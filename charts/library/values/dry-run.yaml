# Log each write and make none. The role is then read-only, and no Lease is taken.
dryRun: false
