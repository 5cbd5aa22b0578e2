dryRun: true
