# Finds every Hubside pod, ready or not, for a Prometheus without the operator.
# It needs get, list and watch on pods. Merge this into your prometheus.yml, with rules.yaml beside it.
rule_files:
  - rules.yaml

scrape_configs:
  - job_name: hubside
    kubernetes_sd_configs:
      - role: pod
        selectors:
          - role: pod
            label: hubside/job
    relabel_configs:
      - source_labels: [__meta_kubernetes_pod_container_port_name]
        regex: http
        action: keep
      - source_labels: [__meta_kubernetes_pod_phase]
        regex: Failed|Succeeded
        action: drop
      # The labels that a ServiceMonitor would give. The alerts and the dashboard select by them.
      - source_labels: [__meta_kubernetes_pod_label_hubside_job]
        target_label: job
      - source_labels: [__meta_kubernetes_namespace]
        target_label: namespace
      - source_labels: [__meta_kubernetes_pod_name]
        target_label: pod
