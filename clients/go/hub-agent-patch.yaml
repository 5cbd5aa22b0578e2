# Connects the Deployment of KubeFleet's chart `hub-agent` to scheduler-watcher. See docs/scheduler-watcher.md.
spec:
  template:
    spec:
      containers:
        - name: hub-agent
          env:
            - {name: HUBSIDE_URL, value: "https://scheduler-watcher.fleet-hubside.svc:8443"}
            - {name: HUBSIDE_TOKEN_FILE, value: /var/run/hubside/token}
            - {name: HUBSIDE_CA_FILE, value: /var/run/hubside/ca.crt}
          volumeMounts:
            - {name: hubside, mountPath: /var/run/hubside, readOnly: true}
      volumes:
        - name: hubside
          projected:
            sources:
              - serviceAccountToken: {audience: hubside, path: token}
              # Optional, so that the agent starts without it, on its stock watcher.
              - configMap: {name: hubside-ca, optional: true}
