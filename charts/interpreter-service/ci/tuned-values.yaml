autoscaling:
  enabled: true
  minReplicas: 3
  maxReplicas: 9
  targetCPUUtilizationPercentage: 80
  behavior: {scaleDown: {stabilizationWindowSeconds: 600}}
customizations:
  files:
    widget.yaml: |
      apiVersion: config.karmada.io/v1alpha1
      kind: ResourceInterpreterCustomization
      metadata: {name: widget}
      spec:
        target: {apiVersion: example.com/v1, kind: Widget}
        customizations:
          healthInterpretation:
            luaScript: function InterpretHealth(widget) return true end
webhookPort: 10250
threads: 2
reloadInterval: 1m
shutdownDelay: 10s
maxBodyBytes: 33554432
maxConnections: 2048
readTimeout: 20s
idleTimeout: 1m30s
lua: {workers: 2, backlog: 0, timeout: 500ms, memoryMib: 32}
fixes: [job-health, pod-retain]
