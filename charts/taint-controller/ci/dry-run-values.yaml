dryRun: true
monitorLeases: true
