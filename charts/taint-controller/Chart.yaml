apiVersion: v2
name: taint-controller
description: Taints Open Cluster Management clusters that are unavailable or unreachable
type: application
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.27.0-0"
keywords: [hubside, multi-cluster, open-cluster-management]
annotations:
  component: controller
dependencies:
  - name: library
    version: 0.3.0
    # Flux leaves out the symbolic link under charts/, and looks here.
    repository: file://../library
