# What each member cluster reports.
clusterName: eu-west
applied: true
status:
  readyWorkers: 3
---
clusterName: us-east
applied: true
status:
  readyWorkers: 1
