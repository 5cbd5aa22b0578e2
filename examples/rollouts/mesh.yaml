# An add-on whose config mesh-v2 is going out, for `addon-indexer rollout mesh -f` and `explain`.
apiVersion: addon.open-cluster-management.io/v1beta1
kind: ClusterManagementAddOn
metadata: {name: mesh}
spec:
  defaultConfigs:
    - {resource: configmaps, namespace: default, name: mesh-v2}
  installStrategy:
    type: Placements
    placements:
      - namespace: default
        name: production
        rolloutStrategy:
          type: Progressive
          progressive:
            mandatoryDecisionGroups: [{groupName: canary}]
            maxConcurrency: 2
status:
  defaultConfigReferences:
    - resource: configmaps
      desiredConfig: {namespace: default, name: mesh-v2, specHash: 7f3a}
---
apiVersion: cluster.open-cluster-management.io/v1beta1
kind: Placement
metadata: {namespace: default, name: production}
---
apiVersion: cluster.open-cluster-management.io/v1beta1
kind: PlacementDecision
metadata:
  namespace: default
  name: production-decision-1
  labels:
    cluster.open-cluster-management.io/placement: production
    cluster.open-cluster-management.io/decision-group-index: "0"
    cluster.open-cluster-management.io/decision-group-name: canary
status:
  decisions: [{clusterName: lab}]
---
apiVersion: cluster.open-cluster-management.io/v1beta1
kind: PlacementDecision
metadata:
  namespace: default
  name: production-decision-2
  labels:
    cluster.open-cluster-management.io/placement: production
    cluster.open-cluster-management.io/decision-group-index: "1"
status:
  decisions: [{clusterName: east}, {clusterName: north}, {clusterName: west}]
---
apiVersion: addon.open-cluster-management.io/v1beta1
kind: ManagedClusterAddOn
metadata: {namespace: lab, name: mesh}
status:
  configReferences:
    - resource: configmaps
      desiredConfig: {namespace: default, name: mesh-v2, specHash: 7f3a}
  conditions:
    - {type: Progressing, status: "True", reason: Progressing, message: progressing... work is not ready}
---
apiVersion: addon.open-cluster-management.io/v1beta1
kind: ManagedClusterAddOn
metadata: {namespace: east, name: mesh}
status:
  configReferences:
    - resource: configmaps
      desiredConfig: {namespace: default, name: mesh-v1, specHash: 19c4}
      lastAppliedConfig: {namespace: default, name: mesh-v1, specHash: 19c4}
---
apiVersion: addon.open-cluster-management.io/v1beta1
kind: ManagedClusterAddOn
metadata: {namespace: north, name: mesh}
status:
  configReferences:
    - resource: configmaps
      desiredConfig: {namespace: default, name: mesh-v1, specHash: 19c4}
      lastAppliedConfig: {namespace: default, name: mesh-v1, specHash: 19c4}
---
apiVersion: addon.open-cluster-management.io/v1beta1
kind: ManagedClusterAddOn
metadata: {namespace: west, name: mesh}
status:
  configReferences:
    - resource: configmaps
      desiredConfig: {namespace: default, name: mesh-v1, specHash: 19c4}
      lastAppliedConfig: {namespace: default, name: mesh-v1, specHash: 19c4}
