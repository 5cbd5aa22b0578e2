# Generated from charts/ by `cargo xtask generate`.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: "addon-indexer"
  namespace: "hubside"
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: addon-indexer
    app.kubernetes.io/name: addon-indexer
    app.kubernetes.io/part-of: hubside
    app.kubernetes.io/version: 0.3.0
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: "addon-indexer"
      app.kubernetes.io/instance: "addon-indexer"
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "addon-indexer"
  namespace: "hubside"
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: addon-indexer
    app.kubernetes.io/name: addon-indexer
    app.kubernetes.io/part-of: hubside
    app.kubernetes.io/version: 0.3.0
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "addon-indexer-hubside"
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: addon-indexer
    app.kubernetes.io/name: addon-indexer
    app.kubernetes.io/part-of: hubside
    app.kubernetes.io/version: 0.3.0
rules:
  - apiGroups: [cluster.open-cluster-management.io]
    resources: [managedclusters, placements, placementdecisions]
    verbs: [get, list, watch]
  - apiGroups: [addon.open-cluster-management.io]
    resources: [clustermanagementaddons, managedclusteraddons]
    verbs: [get, list, watch]
  # Its image says whether OCM copies annotations.
  - apiGroups: [operator.open-cluster-management.io]
    resources: [clustermanagers]
    verbs: [list]
  # Other instances publish their lifecycle on their Leases.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list]
  - apiGroups: [work.open-cluster-management.io]
    resources: [manifestworks]
    verbs: [list, watch]
  # A soak ends with the cluster's next heartbeat.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [managed-cluster-lease]
    verbs: [watch]
  - apiGroups: [addon.open-cluster-management.io]
    resources: [clustermanagementaddons/status, managedclusteraddons/status]
    verbs: [patch]
  - apiGroups: [addon.open-cluster-management.io]
    resources: [managedclusteraddons]
    verbs: [create, patch, delete]
  # For the annotations of a hold.
  - apiGroups: [addon.open-cluster-management.io]
    resources: [clustermanagementaddons]
    verbs: [patch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
  # For `blockOwnerDeletion`, where the API server enforces the permissions of owners.
  - apiGroups: [addon.open-cluster-management.io]
    resources: [clustermanagementaddons/finalizers]
    verbs: [update]
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "addon-indexer-reader"
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: addon-indexer
    app.kubernetes.io/name: addon-indexer
    app.kubernetes.io/part-of: hubside
    app.kubernetes.io/version: 0.3.0
rules:
  - nonResourceURLs:
    - /v1/addons
    - /v1/addons/*
    - /v1/clusters/*
    - /v1/placements/*
    verbs:
    - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "addon-indexer-hubside"
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: addon-indexer
    app.kubernetes.io/name: addon-indexer
    app.kubernetes.io/part-of: hubside
    app.kubernetes.io/version: 0.3.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "addon-indexer-hubside"
subjects:
  - kind: ServiceAccount
    name: "addon-indexer"
    namespace: "hubside"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "addon-indexer-lease"
  namespace: "hubside"
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: addon-indexer
    app.kubernetes.io/name: addon-indexer
    app.kubernetes.io/part-of: hubside
    app.kubernetes.io/version: 0.3.0
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [hubside-addon-indexer-hubside-24a8a4c0]
    verbs: [get, update]
  # RBAC cannot limit a create by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "addon-indexer-lease"
  namespace: "hubside"
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: addon-indexer
    app.kubernetes.io/name: addon-indexer
    app.kubernetes.io/part-of: hubside
    app.kubernetes.io/version: 0.3.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: "addon-indexer-lease"
subjects:
  - kind: ServiceAccount
    name: "addon-indexer"
    namespace: "hubside"
---
apiVersion: v1
kind: Service
metadata:
  name: "addon-indexer"
  namespace: "hubside"
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: addon-indexer
    app.kubernetes.io/name: addon-indexer
    app.kubernetes.io/part-of: hubside
    app.kubernetes.io/version: 0.3.0
    hubside/job: addon-indexer
spec:
  selector:
    app.kubernetes.io/name: "addon-indexer"
    app.kubernetes.io/instance: "addon-indexer"
  ports:
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: "addon-indexer"
  namespace: "hubside"
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: addon-indexer
    app.kubernetes.io/name: addon-indexer
    app.kubernetes.io/part-of: hubside
    app.kubernetes.io/version: 0.3.0
spec:
  replicas: 2
  revisionHistoryLimit: 10
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
    type: RollingUpdate
  selector:
    matchLabels:
      app.kubernetes.io/instance: addon-indexer
      app.kubernetes.io/name: addon-indexer
  template:
    metadata:
      labels:
        app.kubernetes.io/component: controller
        app.kubernetes.io/instance: addon-indexer
        app.kubernetes.io/name: addon-indexer
        app.kubernetes.io/part-of: hubside
        app.kubernetes.io/version: 0.3.0
        hubside/job: addon-indexer
    spec:
      serviceAccountName: "addon-indexer"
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
            app.kubernetes.io/instance: addon-indexer
            app.kubernetes.io/name: addon-indexer
        matchLabelKeys:
        - pod-template-hash
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
      containers:
        - name: addon-indexer
          image: "hubside-addon-indexer:0.3.0"
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          args:
          - run
          - --api-auth=kubernetes
          - --dry-run=false
          - --health-soak=30s
          - --keep-offline=true
          - --kube-api-burst=100
          - --kube-api-qps=0
          - --leader-elect=true
          - --leader-elect-lease-duration=15s
          - --leader-elect-renew-deadline=10s
          - --leader-elect-resource-namespace=$(LEASE_NAMESPACE)
          - --leader-elect-retry-period=2s
          - --lifecycle=hubside
          - --listen=:8080
          - --log-format=text
          - --log-level=info
          - --max-removals=20%
          - --removal-grace=5m
          - --removal-window=10m
          - --rollout=true
          - --shutdown-delay=5s
          - --workers=16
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
              memory: 48Mi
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
  name: "addon-indexer-hand-back-hubside"
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: addon-indexer
    app.kubernetes.io/name: addon-indexer
    app.kubernetes.io/part-of: hubside
    app.kubernetes.io/version: 0.3.0
spec:
  failurePolicy: Ignore
  paramKind: {apiVersion: apps/v1, kind: Deployment}
  matchConstraints:
    resourceRules:
      - apiGroups: [addon.open-cluster-management.io]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: [clustermanagementaddons]
  matchConditions:
    - name: ours
      expression: "oldObject.metadata.?annotations[?'addon.open-cluster-management.io/lifecycle'].orValue('') == \"hubside\""
    - name: held
      expression: oldObject.metadata.?annotations[?'hubside.io/hold'].hasValue()
    - name: handed-back
      expression: object.metadata.?annotations[?'addon.open-cluster-management.io/lifecycle'].orValue('addon-manager') == 'addon-manager'
  validations:
    - expression: >-
        params.?status.?readyReplicas.orValue(0) == 0 ||
        [object, oldObject].exists(o, o.metadata.?annotations[?'hubside.io/hand-back'].orValue('') == 'true')
      reason: Forbidden
      message: >-
        addon-indexer holds removals of this add-on, and OCM's add-on manager would make them all at once. Keep its
        annotation addon.open-cluster-management.io/lifecycle. Or end the hold first: mend what its annotation hubside.io/hold names, or run
        `addon-indexer approve`. If the hand-back is meant, also set the annotation hubside.io/hand-back=true
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: "addon-indexer-hubside-keep-deployments"
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: addon-indexer
    app.kubernetes.io/name: addon-indexer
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
  name: "addon-indexer-settings-hubside"
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: addon-indexer
    app.kubernetes.io/name: addon-indexer
    app.kubernetes.io/part-of: hubside
    app.kubernetes.io/version: 0.3.0
  annotations:
    hubside.io/keeps-settings: hubside
spec:
  failurePolicy: Ignore
  # An installation does not say who manages it, so each add-on is tried as the parameter.
  paramKind: {apiVersion: addon.open-cluster-management.io/v1alpha1, kind: ClusterManagementAddOn}
  matchConstraints:
    resourceRules:
      - apiGroups: [addon.open-cluster-management.io]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: [managedclusteraddons]
  matchConditions:
    - name: stock-manager
      expression: "request.userInfo.username.startsWith('system:serviceaccount:') && request.userInfo.username.endsWith(\":addon-manager-controller-sa\")"
    - name: ours
      expression: "params.metadata.name == object.metadata.name && params.metadata.?annotations[?'addon.open-cluster-management.io/lifecycle'].orValue('') == \"hubside\""
  validations:
    - expression: >-
        ['addon.open-cluster-management.io/values', 'addon.open-cluster-management.io/v1alpha1-install-namespace'].all(key,
        oldObject.metadata.?annotations[?key].orValue('') in
        ['', 'open-cluster-management-agent-addon', object.metadata.?annotations[?key].orValue('')])
      reason: Forbidden
      message: addon-indexer manages this installation, and keeps its Helm values and its install namespace
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: "addon-indexer-hand-back-hubside"
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: addon-indexer
    app.kubernetes.io/name: addon-indexer
    app.kubernetes.io/part-of: hubside
    app.kubernetes.io/version: 0.3.0
spec:
  policyName: "addon-indexer-hand-back-hubside"
  validationActions: [Deny]
  paramRef:
    name: "addon-indexer"
    namespace: "hubside"
    parameterNotFoundAction: Allow
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: "addon-indexer-hubside-keep-deployments"
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: addon-indexer
    app.kubernetes.io/name: addon-indexer
    app.kubernetes.io/part-of: hubside
    app.kubernetes.io/version: 0.3.0
    hubside.io/keep: "true"
  annotations:
    argocd.argoproj.io/compare-options: IgnoreExtraneous
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  policyName: "addon-indexer-hubside-keep-deployments"
  validationActions: [Audit]
  paramRef: {name: nothing, namespace: "hubside", parameterNotFoundAction: Allow}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: "addon-indexer-settings-hubside"
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: addon-indexer
    app.kubernetes.io/name: addon-indexer
    app.kubernetes.io/part-of: hubside
    app.kubernetes.io/version: 0.3.0
  annotations:
    hubside.io/keeps-settings: hubside
spec:
  policyName: "addon-indexer-settings-hubside"
  validationActions: [Deny]
  paramRef:
    selector: {}
    parameterNotFoundAction: Allow
