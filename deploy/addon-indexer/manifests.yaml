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
    app.kubernetes.io/version: 0.2.0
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
    app.kubernetes.io/version: 0.2.0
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
    app.kubernetes.io/version: 0.2.0
rules:
  - apiGroups: [cluster.open-cluster-management.io]
    resources: [managedclusters, placements, placementdecisions]
    verbs: [get, list, watch]
  - apiGroups: [addon.open-cluster-management.io]
    resources: [clustermanagementaddons, managedclusteraddons]
    verbs: [get, list, watch]
  - apiGroups: [addon.open-cluster-management.io]
    resources: [managedclusteraddons]
    verbs: [create, patch, delete]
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
    app.kubernetes.io/version: 0.2.0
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
    app.kubernetes.io/version: 0.2.0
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
    app.kubernetes.io/version: 0.2.0
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [hubside-addon-indexer]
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
    app.kubernetes.io/version: 0.2.0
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
    app.kubernetes.io/version: 0.2.0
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
    app.kubernetes.io/version: 0.2.0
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
        app.kubernetes.io/version: 0.2.0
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
          image: "hubside-addon-indexer:0.2.0"
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          args:
          - run
          - --api-auth=kubernetes
          - --copy-annotations=true
          - --dry-run=false
          - --keep-offline=false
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
          - --removal-grace=5s
          - --removal-window=10m
          - --rollout=false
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
