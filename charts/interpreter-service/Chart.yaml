apiVersion: v2
name: interpreter-service
description: Answers Karmada's resource interpreter webhook, natively and from Lua
type: application
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.27.0-0"
keywords: [hubside, multi-cluster, karmada]
annotations:
  component: webhook
dependencies:
  - name: library
    version: 0.3.0
    # Flux leaves out the symbolic link under charts/, and looks here.
    repository: file://../library
