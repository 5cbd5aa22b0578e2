# Generated from charts/ by `cargo xtask generate`.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: "scheduler-watcher"
  namespace: "fleet-hubside"
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: scheduler-watcher
    app.kubernetes.io/name: scheduler-watcher
    app.kubernetes.io/part-of: hubside
    app.kubernetes.io/version: 0.3.0
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: "scheduler-watcher"
      app.kubernetes.io/instance: "scheduler-watcher"
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "scheduler-watcher"
  namespace: "fleet-hubside"
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: scheduler-watcher
    app.kubernetes.io/name: scheduler-watcher
    app.kubernetes.io/part-of: hubside
    app.kubernetes.io/version: 0.3.0
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "scheduler-watcher-fleet-hubside"
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: scheduler-watcher
    app.kubernetes.io/name: scheduler-watcher
    app.kubernetes.io/part-of: hubside
    app.kubernetes.io/version: 0.3.0
rules:
  - apiGroups: [cluster.kubernetes-fleet.io]
    resources: [memberclusters]
    verbs: [get, list, watch]
  - apiGroups: [placement.kubernetes-fleet.io]
    resources: [clusterresourceplacements, resourceplacements]
    verbs: [get, list, watch]
  - apiGroups: [placement.kubernetes-fleet.io]
    resources: [clusterresourcebindings, resourcebindings, clusterstagedupdateruns, stagedupdateruns]
    verbs: [list, watch]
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
  name: "scheduler-watcher-consumer"
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: scheduler-watcher
    app.kubernetes.io/name: scheduler-watcher
    app.kubernetes.io/part-of: hubside
    app.kubernetes.io/version: 0.3.0
rules:
  - nonResourceURLs:
    - /v1/claims
    - /v1/claims/*
    - /v1/queue
    verbs:
    - post
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "scheduler-watcher-reader"
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: scheduler-watcher
    app.kubernetes.io/name: scheduler-watcher
    app.kubernetes.io/part-of: hubside
    app.kubernetes.io/version: 0.3.0
rules:
  - nonResourceURLs:
    - /v1/changes
    - /v1/queue
    verbs:
    - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "scheduler-watcher-fleet-hubside"
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: scheduler-watcher
    app.kubernetes.io/name: scheduler-watcher
    app.kubernetes.io/part-of: hubside
    app.kubernetes.io/version: 0.3.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "scheduler-watcher-fleet-hubside"
subjects:
  - kind: ServiceAccount
    name: "scheduler-watcher"
    namespace: "fleet-hubside"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "scheduler-watcher-lease"
  namespace: "fleet-hubside"
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: scheduler-watcher
    app.kubernetes.io/name: scheduler-watcher
    app.kubernetes.io/part-of: hubside
    app.kubernetes.io/version: 0.3.0
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [hubside-scheduler-watcher]
    verbs: [get, update]
  # RBAC cannot limit a create by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "scheduler-watcher-lease"
  namespace: "fleet-hubside"
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: scheduler-watcher
    app.kubernetes.io/name: scheduler-watcher
    app.kubernetes.io/part-of: hubside
    app.kubernetes.io/version: 0.3.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: "scheduler-watcher-lease"
subjects:
  - kind: ServiceAccount
    name: "scheduler-watcher"
    namespace: "fleet-hubside"
---
apiVersion: v1
kind: Service
metadata:
  name: "scheduler-watcher"
  namespace: "fleet-hubside"
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: scheduler-watcher
    app.kubernetes.io/name: scheduler-watcher
    app.kubernetes.io/part-of: hubside
    app.kubernetes.io/version: 0.3.0
    hubside/job: scheduler-watcher
spec:
  selector:
    app.kubernetes.io/name: "scheduler-watcher"
    app.kubernetes.io/instance: "scheduler-watcher"
  ports:
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: "scheduler-watcher"
  namespace: "fleet-hubside"
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: scheduler-watcher
    app.kubernetes.io/name: scheduler-watcher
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
      app.kubernetes.io/instance: scheduler-watcher
      app.kubernetes.io/name: scheduler-watcher
  template:
    metadata:
      labels:
        app.kubernetes.io/component: controller
        app.kubernetes.io/instance: scheduler-watcher
        app.kubernetes.io/name: scheduler-watcher
        app.kubernetes.io/part-of: hubside
        app.kubernetes.io/version: 0.3.0
        hubside/job: scheduler-watcher
    spec:
      serviceAccountName: "scheduler-watcher"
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
            app.kubernetes.io/instance: scheduler-watcher
            app.kubernetes.io/name: scheduler-watcher
        matchLabelKeys:
        - pod-template-hash
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
      containers:
        - name: scheduler-watcher
          image: "hubside-scheduler-watcher:0.3.0"
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          args:
          - run
          - --api-auth=kubernetes
          - --kube-api-burst=100
          - --kube-api-qps=0
          - --leader-elect=true
          - --leader-elect-lease-duration=15s
          - --leader-elect-renew-deadline=10s
          - --leader-elect-resource-namespace=$(LEASE_NAMESPACE)
          - --leader-elect-retry-period=2s
          - --leave-hold=60s
          - --leaving=gone
          - --listen=:8080
          - --log-format=text
          - --log-level=info
          - --shutdown-delay=5s
          - --wake=affected
          - --watch-bindings=true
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
  name: "scheduler-watcher-keep-works-fleet-hubside"
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: scheduler-watcher
    app.kubernetes.io/name: scheduler-watcher
    app.kubernetes.io/part-of: hubside
    app.kubernetes.io/version: 0.3.0
spec:
  failurePolicy: Fail
  paramKind:
    apiVersion: cluster.kubernetes-fleet.io/v1beta1
    kind: MemberCluster
  matchConstraints:
    resourceRules:
      - apiGroups: [placement.kubernetes-fleet.io]
        apiVersions: ["*"]
        operations: [DELETE]
        resources: [works]
  # This is evaluated for each cluster, and as a validation it would cost three times as much.
  matchConditions:
    - name: cluster-is-leaving
      expression: has(params.metadata.deletionTimestamp) && request.namespace == 'fleet-member-' + params.metadata.name
  validations:
    # KubeFleet deletes the namespace once the member agent has detached, or it has given up on that.
    - expression: has(namespaceObject.metadata.deletionTimestamp)
      reason: Forbidden
      message: the cluster is leaving the fleet, and Hubside keeps its workloads
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: "scheduler-watcher-keep-works-fleet-hubside"
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: scheduler-watcher
    app.kubernetes.io/name: scheduler-watcher
    app.kubernetes.io/part-of: hubside
    app.kubernetes.io/version: 0.3.0
spec:
  policyName: "scheduler-watcher-keep-works-fleet-hubside"
  paramRef:
    selector: {}
    parameterNotFoundAction: Allow
  validationActions: [Deny]
