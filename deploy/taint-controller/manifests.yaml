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
    app.kubernetes.io/version: 0.2.0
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
    app.kubernetes.io/version: 0.2.0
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
    app.kubernetes.io/version: 0.2.0
rules:
  - apiGroups: [cluster.open-cluster-management.io]
    resources: [managedclusters]
    verbs: [get, list, watch, patch]
  # OCM's webhook puts a cluster without a set into `default` on any patch, and asks whether the writer may.
  - apiGroups: [cluster.open-cluster-management.io]
    resources: [managedclustersets/join]
    resourceNames: [default]
    verbs: [create]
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
    app.kubernetes.io/version: 0.2.0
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
    app.kubernetes.io/version: 0.2.0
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
    app.kubernetes.io/version: 0.2.0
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
    app.kubernetes.io/version: 0.2.0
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
      app.kubernetes.io/instance: taint-controller
      app.kubernetes.io/name: taint-controller
  template:
    metadata:
      labels:
        app.kubernetes.io/component: controller
        app.kubernetes.io/instance: taint-controller
        app.kubernetes.io/name: taint-controller
        app.kubernetes.io/part-of: hubside
        app.kubernetes.io/version: 0.2.0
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
          image: "hubside-taint-controller:0.2.0"
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          args:
          - run
          - --dry-run=false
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
          - --monitor-leases=false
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
