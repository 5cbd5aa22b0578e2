# Generated from charts/ by `cargo xtask generate`.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: "taint-controller"
  namespace: "hubside"
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: taint-controller
    app.kubernetes.io/name: taint-controller
    app.kubernetes.io/part-of: hubside
    app.kubernetes.io/version: 0.3.0
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: "taint-controller"
      app.kubernetes.io/instance: "taint-controller"
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "taint-controller"
  namespace: "hubside"
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: taint-controller
    app.kubernetes.io/name: taint-controller
    app.kubernetes.io/part-of: hubside
    app.kubernetes.io/version: 0.3.0
    hubside.io/keep: "true"
  annotations:
    argocd.argoproj.io/compare-options: IgnoreExtraneous
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "taint-controller-hubside-clean-up"
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: taint-controller
    app.kubernetes.io/name: taint-controller
    app.kubernetes.io/part-of: hubside
    app.kubernetes.io/version: 0.3.0
    hubside.io/keep: "true"
  annotations:
    argocd.argoproj.io/compare-options: IgnoreExtraneous
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
rules:
  - apiGroups: [cluster.open-cluster-management.io]
    resources: [managedclusters]
    verbs: [list, patch]
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: ["taint-controller"]
    verbs: [get]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterrolebindings]
    resourceNames: ["taint-controller-hubside-clean-up"]
    verbs: [get, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "taint-controller-hubside"
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: taint-controller
    app.kubernetes.io/name: taint-controller
    app.kubernetes.io/part-of: hubside
    app.kubernetes.io/version: 0.3.0
rules:
  - apiGroups: [cluster.open-cluster-management.io]
    resources: [managedclusters]
    verbs: [get, list, watch, patch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [managed-cluster-lease]
    verbs: [get, list, watch]
  # For `status` and `explain` in the pod, and for the check that the take-over is in force.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list]
  - apiGroups: [cluster.open-cluster-management.io]
    resources: [placements]
    verbs: [list]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    verbs: [list]
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: ["registration-controller-sa"]
    verbs: [get]
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: ["taint-controller"]
    verbs: [get]
  # OCM's webhook puts a cluster without a set into `default` on any patch, and asks whether the writer may.
  - apiGroups: [cluster.open-cluster-management.io]
    resources: [managedclustersets/join]
    resourceNames: [default]
    verbs: [create]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [hubside-taint-probe]
    verbs: [patch]
  - apiGroups: [cluster.open-cluster-management.io]
    resources: [managedclusters/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "taint-controller-hubside-clean-up"
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: taint-controller
    app.kubernetes.io/name: taint-controller
    app.kubernetes.io/part-of: hubside
    app.kubernetes.io/version: 0.3.0
    hubside.io/keep: "true"
  annotations:
    argocd.argoproj.io/compare-options: IgnoreExtraneous
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "taint-controller-hubside-clean-up"
subjects:
  - kind: ServiceAccount
    name: "taint-controller"
    namespace: "hubside"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "taint-controller-hubside"
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: taint-controller
    app.kubernetes.io/name: taint-controller
    app.kubernetes.io/part-of: hubside
    app.kubernetes.io/version: 0.3.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "taint-controller-hubside"
subjects:
  - kind: ServiceAccount
    name: "taint-controller"
    namespace: "hubside"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "taint-controller-lease"
  namespace: "hubside"
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: taint-controller
    app.kubernetes.io/name: taint-controller
    app.kubernetes.io/part-of: hubside
    app.kubernetes.io/version: 0.3.0
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [hubside-taint-controller]
    verbs: [get, update]
  # RBAC cannot limit a create by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "taint-controller-lease"
  namespace: "hubside"
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: taint-controller
    app.kubernetes.io/name: taint-controller
    app.kubernetes.io/part-of: hubside
    app.kubernetes.io/version: 0.3.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: "taint-controller-lease"
subjects:
  - kind: ServiceAccount
    name: "taint-controller"
    namespace: "hubside"
---
apiVersion: v1
kind: Service
metadata:
  name: "taint-controller"
  namespace: "hubside"
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: taint-controller
    app.kubernetes.io/name: taint-controller
    app.kubernetes.io/part-of: hubside
    app.kubernetes.io/version: 0.3.0
    hubside/job: taint-controller
spec:
  selector:
    app.kubernetes.io/name: "taint-controller"
    app.kubernetes.io/instance: "taint-controller"
  ports:
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: "taint-controller"
  namespace: "hubside"
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: taint-controller
    app.kubernetes.io/name: taint-controller
    app.kubernetes.io/part-of: hubside
    app.kubernetes.io/version: 0.3.0
spec:
  replicas: 2
  revisionHistoryLimit: 10
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 1
    type: RollingUpdate
  selector:
    matchLabels:
      app.kubernetes.io/instance: taint-controller
      app.kubernetes.io/name: taint-controller
  template:
    metadata:
      labels:
        app.kubernetes.io/component: controller
        app.kubernetes.io/instance: taint-controller
        app.kubernetes.io/name: taint-controller
        app.kubernetes.io/part-of: hubside
        app.kubernetes.io/version: 0.3.0
        hubside/job: taint-controller
    spec:
      serviceAccountName: "taint-controller"
      automountServiceAccountToken: true
      # Service links could be named like the HUBSIDE_ variables that set flags.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/instance: taint-controller
            app.kubernetes.io/name: taint-controller
        matchLabelKeys:
        - pod-template-hash
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
      containers:
        - name: taint-controller
          image: "hubside-taint-controller:0.3.0"
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          args:
          - run
          - --brake-threshold=55%
          - --clean-up-binding=taint-controller-hubside-clean-up
          - --deployment=$(LEASE_NAMESPACE)/taint-controller
          - --dry-run=false
          - --keep-taints=true
          - --kube-api-burst=100
          - --kube-api-qps=0
          - --leader-elect=true
          - --leader-elect-lease-duration=15s
          - --leader-elect-renew-deadline=10s
          - --leader-elect-resource-namespace=$(LEASE_NAMESPACE)
          - --leader-elect-retry-period=2s
          - --listen=:8080
          - --log-format=text
          - --log-level=info
          - --monitor-leases=true
          - --taint-after=30s
          - --untaint-after=1m
          env:
          - name: LEASE_NAMESPACE
            valueFrom:
              fieldRef:
                fieldPath: metadata.namespace
          livenessProbe:
            failureThreshold: 6
            httpGet:
              path: /healthz
              port: http
            timeoutSeconds: 5
          ports:
          - containerPort: 8080
            name: http
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            limits: {}
            requests:
              cpu: 10m
              memory: 32Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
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
    app.kubernetes.io/version: 0.3.0
    hubside.io/take-over: "true"
  annotations:
    argocd.argoproj.io/sync-wave: "1"
    hubside.io/cluster-selector: ""
spec:
  failurePolicy: Fail
  paramKind: {apiVersion: apps/v1, kind: Deployment}
  matchConstraints:
    resourceRules:
      - apiGroups: [cluster.open-cluster-management.io]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: [managedclusters, managedclusters/status]
  matchConditions:
    - name: stock-registration-controller
      expression: "request.userInfo.username == \"system:serviceaccount:open-cluster-management-hub:registration-controller-sa\""
  variables:
    - name: available
      expression: object.?status.?conditions.orValue([]).filter(c, c.type == 'ManagedClusterConditionAvailable')
    - name: wasAvailable
      expression: oldObject.?status.?conditions.orValue([]).filter(c, c.type == 'ManagedClusterConditionAvailable')
    - name: since
      expression: "timestamp(size(variables.available) > 0 ? variables.available[0].lastTransitionTime : object.metadata.creationTimestamp)"
    - name: taints
      expression: object.?spec.?taints.orValue([])
    - name: oldTaints
      expression: oldObject.?spec.?taints.orValue([])
    - name: added
      expression: >-
        variables.taints.filter(t, !variables.oldTaints.exists(o, o.key == t.key && o.effect == t.effect))
        .map(t, has(t.timeAdded) && t.timeAdded != null ? timestamp(t.timeAdded) : variables.since)
    - name: opens
      expression: "params.?status.?conditions.orValue([]).filter(c, c.type == 'Available').map(c, c.lastTransitionTime).map(t, timestamp(t) + duration('5m'))"
    - name: mayWrite
      expression: "params.?status.?readyReplicas.orValue(0) == 0"
  validations:
    - expression: variables.added.all(t, variables.mayWrite && variables.opens.all(o, t > o))
      reason: Forbidden
      message: Hubside's taint-controller has taken over this cluster's taints
    - expression: "variables.oldTaints.all(o, variables.taints.exists(t, t.key == o.key)) || variables.mayWrite"
      reason: Forbidden
      message: Hubside's taint-controller has taken over this cluster's taints
    - expression: >-
        variables.available.map(c, c.status) == variables.wasAvailable.map(c, c.status) ||
        (variables.mayWrite && variables.opens.all(o, variables.since > o))
      reason: Forbidden
      message: Hubside's taint-controller has taken over marking this cluster Unknown
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: "taint-controller-hubside-keep-deployments"
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: taint-controller
    app.kubernetes.io/name: taint-controller
    app.kubernetes.io/part-of: hubside
    app.kubernetes.io/version: 0.3.0
    hubside.io/keep: "true"
  annotations:
    argocd.argoproj.io/compare-options: IgnoreExtraneous
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  failurePolicy: Ignore
  paramKind: {apiVersion: apps/v1, kind: Deployment}
  matchConstraints:
    resourceRules:
      - {apiGroups: [hubside.io], apiVersions: [v1], operations: [CREATE], resources: [nothing]}
  validations:
    - expression: "true"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: "taint-controller-take-over-lease"
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: taint-controller
    app.kubernetes.io/name: taint-controller
    app.kubernetes.io/part-of: hubside
    app.kubernetes.io/version: 0.3.0
    hubside.io/take-over: "true"
  annotations:
    argocd.argoproj.io/sync-wave: "1"
    hubside.io/cluster-selector: ""
spec:
  failurePolicy: Fail
  paramKind: {apiVersion: coordination.k8s.io/v1, kind: Lease}
  matchConstraints:
    resourceRules:
      - apiGroups: [cluster.open-cluster-management.io]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: [managedclusters, managedclusters/status]
  matchConditions:
    - name: stock-registration-controller
      expression: "request.userInfo.username == \"system:serviceaccount:open-cluster-management-hub:registration-controller-sa\""
  variables:
    - name: available
      expression: object.?status.?conditions.orValue([]).filter(c, c.type == 'ManagedClusterConditionAvailable')
    - name: wasAvailable
      expression: oldObject.?status.?conditions.orValue([]).filter(c, c.type == 'ManagedClusterConditionAvailable')
    - name: since
      expression: "timestamp(size(variables.available) > 0 ? variables.available[0].lastTransitionTime : object.metadata.creationTimestamp)"
    - name: taints
      expression: object.?spec.?taints.orValue([])
    - name: oldTaints
      expression: oldObject.?spec.?taints.orValue([])
    - name: added
      expression: >-
        variables.taints.filter(t, !variables.oldTaints.exists(o, o.key == t.key && o.effect == t.effect))
        .map(t, has(t.timeAdded) && t.timeAdded != null ? timestamp(t.timeAdded) : variables.since)
    - name: opens
      expression: "(has(params.spec.renewTime) ? [params.spec.renewTime] : []).map(t, timestamp(t) + duration('5m'))"
    - name: mayWrite
      expression: "true"
  validations:
    - expression: variables.added.all(t, variables.mayWrite && variables.opens.all(o, t > o))
      reason: Forbidden
      message: Hubside's taint-controller has taken over this cluster's taints
    - expression: >-
        variables.available.map(c, c.status) == variables.wasAvailable.map(c, c.status) ||
        (variables.mayWrite && variables.opens.all(o, variables.since > o))
      reason: Forbidden
      message: Hubside's taint-controller has taken over marking this cluster Unknown
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: "taint-controller-hubside-keep-leases"
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: taint-controller
    app.kubernetes.io/name: taint-controller
    app.kubernetes.io/part-of: hubside
    app.kubernetes.io/version: 0.3.0
    hubside.io/keep: "true"
  annotations:
    argocd.argoproj.io/compare-options: IgnoreExtraneous
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  failurePolicy: Ignore
  paramKind: {apiVersion: coordination.k8s.io/v1, kind: Lease}
  matchConstraints:
    resourceRules:
      - {apiGroups: [hubside.io], apiVersions: [v1], operations: [CREATE], resources: [nothing]}
  validations:
    - expression: "true"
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
    app.kubernetes.io/version: 0.3.0
    hubside.io/take-over: "true"
  annotations:
    argocd.argoproj.io/sync-wave: "1"
    hubside.io/cluster-selector: ""
spec:
  policyName: "taint-controller-take-over"
  validationActions: [Deny]
  paramRef:
    name: "taint-controller"
    namespace: "hubside"
    # So deleting our namespace gives the job back.
    parameterNotFoundAction: Allow
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: "taint-controller-hubside-keep-deployments"
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: taint-controller
    app.kubernetes.io/name: taint-controller
    app.kubernetes.io/part-of: hubside
    app.kubernetes.io/version: 0.3.0
    hubside.io/keep: "true"
  annotations:
    argocd.argoproj.io/compare-options: IgnoreExtraneous
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  policyName: "taint-controller-hubside-keep-deployments"
  validationActions: [Audit]
  paramRef: {name: nothing, namespace: "hubside", parameterNotFoundAction: Allow}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: "taint-controller-take-over-lease"
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: taint-controller
    app.kubernetes.io/name: taint-controller
    app.kubernetes.io/part-of: hubside
    app.kubernetes.io/version: 0.3.0
    hubside.io/take-over: "true"
  annotations:
    argocd.argoproj.io/sync-wave: "1"
    hubside.io/cluster-selector: ""
spec:
  policyName: "taint-controller-take-over-lease"
  validationActions: [Deny]
  paramRef:
    name: "hubside-taint-controller"
    namespace: "hubside"
    # So deleting our namespace gives the job back.
    parameterNotFoundAction: Allow
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: "taint-controller-hubside-keep-leases"
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: taint-controller
    app.kubernetes.io/name: taint-controller
    app.kubernetes.io/part-of: hubside
    app.kubernetes.io/version: 0.3.0
    hubside.io/keep: "true"
  annotations:
    argocd.argoproj.io/compare-options: IgnoreExtraneous
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  policyName: "taint-controller-hubside-keep-leases"
  validationActions: [Audit]
  paramRef: {name: nothing, namespace: "hubside", parameterNotFoundAction: Allow}
