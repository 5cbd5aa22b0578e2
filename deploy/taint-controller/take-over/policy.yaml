# Generated from charts/ by `cargo xtask generate`.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: "taint-controller-take-over"
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: taint-controller
    app.kubernetes.io/name: taint-controller
    app.kubernetes.io/part-of: hubside
    app.kubernetes.io/version: 0.2.0
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [cluster.open-cluster-management.io]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: [managedclusters, managedclusters/status]
  matchConditions:
    - name: stock-registration-controller
      expression: "request.userInfo.username == \"system:serviceaccount:open-cluster-management-hub:registration-controller-sa\""
  validations:
    - expression: object.?spec.?taints.orValue([]) == oldObject.?spec.?taints.orValue([])
      reason: Forbidden
      message: Hubside's taint-controller has taken over this cluster's taints
    - expression: >-
        object.?status.?conditions.orValue([]).filter(c, c.type == 'ManagedClusterConditionAvailable').map(c, c.status) ==
        oldObject.?status.?conditions.orValue([]).filter(c, c.type == 'ManagedClusterConditionAvailable').map(c, c.status)
      reason: Forbidden
      message: Hubside's taint-controller has taken over marking this cluster Unknown
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: "taint-controller-take-over"
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: taint-controller
    app.kubernetes.io/name: taint-controller
    app.kubernetes.io/part-of: hubside
    app.kubernetes.io/version: 0.2.0
spec:
  policyName: "taint-controller-take-over"
  validationActions: [Deny]
