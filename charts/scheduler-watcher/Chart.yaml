apiVersion: v2
name: scheduler-watcher
description: Keeps a leaving KubeFleet cluster's workloads, and finds the placements that are stuck
type: application
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.27.0-0"
keywords: [hubside, multi-cluster, kubefleet]
annotations:
  component: controller
dependencies:
  - name: library
    version: 0.3.0
    # Flux leaves out the symbolic link under charts/, and looks here.
    repository: file://../library
