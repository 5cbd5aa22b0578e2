# Three clusters and their heartbeats, as they stood at 2026-01-02T03:10:00Z.
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata: {name: central}
status:
  conditions:
    - {type: HubAcceptedManagedCluster, status: "True"}
    - {type: ManagedClusterConditionAvailable, status: "True"}
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: managed-cluster-lease, namespace: central}
spec: {renewTime: "2026-01-02T03:09:48.000000Z"}
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata: {name: north}
spec:
  taints:
    - {key: cluster.open-cluster-management.io/unreachable, effect: NoSelect}
status:
  conditions:
    - {type: ManagedClusterConditionAvailable, status: "False"}
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata: {name: south}
status:
  conditions:
    - {type: HubAcceptedManagedCluster, status: "True"}
    - {type: ManagedClusterConditionAvailable, status: "True"}
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: managed-cluster-lease, namespace: south}
spec: {renewTime: "2026-01-02T03:03:30.000000Z"}
