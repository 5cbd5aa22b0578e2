# Generated from charts/ by `cargo xtask generate`.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: "interpreter-service"
  namespace: "hubside"
  labels:
    app.kubernetes.io/component: webhook
    app.kubernetes.io/instance: interpreter-service
    app.kubernetes.io/name: interpreter-service
    app.kubernetes.io/part-of: hubside
    app.kubernetes.io/version: 0.3.0
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: "interpreter-service"
      app.kubernetes.io/instance: "interpreter-service"
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "interpreter-service"
  namespace: "hubside"
  labels:
    app.kubernetes.io/component: webhook
    app.kubernetes.io/instance: interpreter-service
    app.kubernetes.io/name: interpreter-service
    app.kubernetes.io/part-of: hubside
    app.kubernetes.io/version: 0.3.0
---
apiVersion: v1
kind: Service
metadata:
  name: "interpreter-service-metrics"
  namespace: "hubside"
  labels:
    app.kubernetes.io/component: webhook
    app.kubernetes.io/instance: interpreter-service
    app.kubernetes.io/name: interpreter-service
    app.kubernetes.io/part-of: hubside
    app.kubernetes.io/version: 0.3.0
    hubside/job: interpreter-service
spec:
  selector:
    app.kubernetes.io/name: "interpreter-service"
    app.kubernetes.io/instance: "interpreter-service"
  ports:
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: v1
kind: Service
metadata:
  name: "interpreter-service"
  namespace: "hubside"
  labels:
    app.kubernetes.io/component: webhook
    app.kubernetes.io/instance: interpreter-service
    app.kubernetes.io/name: interpreter-service
    app.kubernetes.io/part-of: hubside
    app.kubernetes.io/version: 0.3.0
spec:
  type: ClusterIP
  selector:
    app.kubernetes.io/name: "interpreter-service"
    app.kubernetes.io/instance: "interpreter-service"
  ports:
    - name: webhook
      port: 443
      targetPort: webhook
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: "interpreter-service"
  namespace: "hubside"
  labels:
    app.kubernetes.io/component: webhook
    app.kubernetes.io/instance: interpreter-service
    app.kubernetes.io/name: interpreter-service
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
      app.kubernetes.io/instance: interpreter-service
      app.kubernetes.io/name: interpreter-service
  template:
    metadata:
      labels:
        app.kubernetes.io/component: webhook
        app.kubernetes.io/instance: interpreter-service
        app.kubernetes.io/name: interpreter-service
        app.kubernetes.io/part-of: hubside
        app.kubernetes.io/version: 0.3.0
        hubside/job: interpreter-service
    spec:
      serviceAccountName: "interpreter-service"
      automountServiceAccountToken: false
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
            app.kubernetes.io/instance: interpreter-service
            app.kubernetes.io/name: interpreter-service
        matchLabelKeys:
        - pod-template-hash
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
      volumes:
      - name: tls
        secret:
          secretName: interpreter-service-tls
      containers:
        - name: interpreter-service
          image: "hubside-interpreter-service:0.3.0"
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          args:
          - serve
          - --fixes=all
          - --idle-timeout=2m
          - --listen=:8080
          - --log-format=text
          - --log-level=info
          - --lua-backlog=256
          - --lua-memory-mib=64
          - --lua-timeout=1s
          - --lua-workers=4
          - --max-body-bytes=16777216
          - --max-connections=1024
          - --read-timeout=10s
          - --reload-interval=10s
          - --shutdown-delay=5s
          - --threads=1
          - --tls-cert-file=/etc/hubside/tls/tls.crt
          - --tls-private-key-file=/etc/hubside/tls/tls.key
          - --webhook-listen=:9443
          livenessProbe:
            failureThreshold: 6
            httpGet:
              path: /healthz
              port: http
            timeoutSeconds: 5
          ports:
          - containerPort: 8080
            name: http
          - containerPort: 9443
            name: webhook
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            limits: {}
            requests:
              cpu: 50m
              memory: 32Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
          volumeMounts:
          - mountPath: /etc/hubside/tls
            name: tls
            readOnly: true
