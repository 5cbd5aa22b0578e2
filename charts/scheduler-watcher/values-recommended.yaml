# The set-up of docs/scheduler-watcher.md. Install it in the namespace fleet-hubside.

# With `start`, a scheduler that reads the queue deletes a leaving cluster's workloads at once.
leaving: gone
# Finds and wakes stuck placements.
watchBindings: true
# While no replica leads, the hub agent is back on its own watcher.
replicaCount: 2
