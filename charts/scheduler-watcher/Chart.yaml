apiVersion: v2
name: scheduler-watcher
description: Turns KubeFleet member cluster changes into the placements that need scheduling
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.27.0-0"
keywords: [hubside, multi-cluster, kubefleet]
annotations:
  component: controller
dependencies:
  - name: library
    version: 0.2.0
    # Flux leaves out the symbolic link under charts/, and looks here.
    repository: file://../library
