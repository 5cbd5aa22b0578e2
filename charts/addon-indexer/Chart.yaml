apiVersion: v2
name: addon-indexer
description: Installs Open Cluster Management add-ons on the clusters that their placements choose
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
