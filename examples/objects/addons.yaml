# A small OCM hub, for addon-indexer's queries: `addon-indexer addon -f examples/objects/addons.yaml`.
apiVersion: addon.open-cluster-management.io/v1beta1
kind: ClusterManagementAddOn
metadata:
  name: mesh
  uid: 7c1f0f0e-3b0a-4c57-9d55-0a1b2c3d4e5f
  annotations:
    addon.open-cluster-management.io/lifecycle: hubside
spec:
  installStrategy:
    type: Placements
    placements:
      - namespace: default
        name: production
---
apiVersion: cluster.open-cluster-management.io/v1beta1
kind: Placement
metadata:
  namespace: default
  name: production
spec:
  tolerations:
    - key: cluster.open-cluster-management.io/unavailable
      operator: Exists
    - key: cluster.open-cluster-management.io/unreachable
      operator: Exists
---
apiVersion: cluster.open-cluster-management.io/v1beta1
kind: PlacementDecision
metadata:
  namespace: default
  name: production-decision-1
  labels:
    cluster.open-cluster-management.io/placement: production
status:
  decisions:
    - clusterName: east
    - clusterName: west
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: east
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: west
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: lab
---
apiVersion: addon.open-cluster-management.io/v1beta1
kind: ManagedClusterAddOn
metadata:
  namespace: east
  name: mesh
  ownerReferences:
    - apiVersion: addon.open-cluster-management.io/v1beta1
      kind: ClusterManagementAddOn
      name: mesh
      uid: 7c1f0f0e-3b0a-4c57-9d55-0a1b2c3d4e5f
      controller: true
      blockOwnerDeletion: true
---
apiVersion: addon.open-cluster-management.io/v1beta1
kind: ManagedClusterAddOn
metadata:
  namespace: lab
  name: mesh
