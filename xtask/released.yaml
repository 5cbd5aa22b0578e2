# What the first release has. `cargo xtask verify interface` fails if any of it goes.
taint-controller:
  commands:
    run: [--monitor-leases, --cluster-selector, --dry-run, --listen, --kubeconfig, --context, --kube-api-qps,
      --kube-api-burst, --leader-elect, --leader-elect-lease-duration, --leader-elect-renew-deadline,
      --leader-elect-retry-period, --leader-elect-resource-namespace, --log-level, --log-format,
      HUBSIDE_MONITOR_LEASES, HUBSIDE_CLUSTER_SELECTOR, HUBSIDE_DRY_RUN, HUBSIDE_LISTEN, HUBSIDE_KUBECONFIG,
      HUBSIDE_CONTEXT, HUBSIDE_KUBE_API_QPS, HUBSIDE_KUBE_API_BURST, HUBSIDE_LEADER_ELECT,
      HUBSIDE_LEADER_ELECT_LEASE_DURATION, HUBSIDE_LEADER_ELECT_RENEW_DEADLINE, HUBSIDE_LEADER_ELECT_RETRY_PERIOD,
      HUBSIDE_LEADER_ELECT_RESOURCE_NAMESPACE, HUBSIDE_LOG_LEVEL, HUBSIDE_LOG_FORMAT]
    explain: [--now, --output, --filename, --kubeconfig, --context, -o, -f, HUBSIDE_NOW, HUBSIDE_OUTPUT,
      HUBSIDE_FILENAME, HUBSIDE_KUBECONFIG, HUBSIDE_CONTEXT]
    completions: []
  routes: [GET /healthz, GET /readyz, GET /metrics]
  metrics: [controller_runtime_active_workers, controller_runtime_max_concurrent_reconciles,
    controller_runtime_reconcile_errors_total, controller_runtime_reconcile_panics_total,
    controller_runtime_reconcile_time_seconds, controller_runtime_reconcile_total, hubside_build_info,
    hubside_cache_lists_total, hubside_cache_objects, hubside_cache_unreadable_objects,
    hubside_dry_run_differing_objects, hubside_taint_clusters, hubside_taint_confirmations_total,
    hubside_taint_expired_leases, hubside_taint_hub_outages_total, hubside_taint_writes_total,
    hubside_watch_errors_total, hubside_watch_healthy, leader_election_master_status, process_cpu_seconds_total,
    process_max_fds, process_open_fds, process_resident_memory_bytes, process_start_time_seconds, process_threads,
    process_virtual_memory_bytes, rest_client_requests_total, workqueue_adds_total, workqueue_depth,
    workqueue_longest_running_processor_seconds, workqueue_queue_duration_seconds, workqueue_retries_total,
    workqueue_unfinished_work_seconds, workqueue_work_duration_seconds]
addon-indexer:
  commands:
    run: [--removal-grace, --max-removals, --lifecycle, --dry-run, --workers, --api-auth, --listen, --kubeconfig,
      --context, --kube-api-qps, --kube-api-burst, --leader-elect, --leader-elect-lease-duration,
      --leader-elect-renew-deadline, --leader-elect-retry-period, --leader-elect-resource-namespace, --log-level,
      --log-format, HUBSIDE_REMOVAL_GRACE, HUBSIDE_MAX_REMOVALS, HUBSIDE_LIFECYCLE, HUBSIDE_DRY_RUN, HUBSIDE_WORKERS,
      HUBSIDE_API_AUTH, HUBSIDE_LISTEN, HUBSIDE_KUBECONFIG, HUBSIDE_CONTEXT, HUBSIDE_KUBE_API_QPS,
      HUBSIDE_KUBE_API_BURST, HUBSIDE_LEADER_ELECT, HUBSIDE_LEADER_ELECT_LEASE_DURATION,
      HUBSIDE_LEADER_ELECT_RENEW_DEADLINE, HUBSIDE_LEADER_ELECT_RETRY_PERIOD, HUBSIDE_LEADER_ELECT_RESOURCE_NAMESPACE,
      HUBSIDE_LOG_LEVEL, HUBSIDE_LOG_FORMAT]
    addon: [--output, --lifecycle, --filename, --kubeconfig, --context, -o, -f, HUBSIDE_OUTPUT, HUBSIDE_LIFECYCLE,
      HUBSIDE_FILENAME, HUBSIDE_KUBECONFIG, HUBSIDE_CONTEXT]
    cluster: [--output, --lifecycle, --filename, --kubeconfig, --context, -o, -f, HUBSIDE_OUTPUT, HUBSIDE_LIFECYCLE,
      HUBSIDE_FILENAME, HUBSIDE_KUBECONFIG, HUBSIDE_CONTEXT]
    placement: [--output, --lifecycle, --filename, --kubeconfig, --context, -o, -f, HUBSIDE_OUTPUT, HUBSIDE_LIFECYCLE,
      HUBSIDE_FILENAME, HUBSIDE_KUBECONFIG, HUBSIDE_CONTEXT]
    explain: [--output, --lifecycle, --filename, --kubeconfig, --context, -o, -f, HUBSIDE_OUTPUT, HUBSIDE_LIFECYCLE,
      HUBSIDE_FILENAME, HUBSIDE_KUBECONFIG, HUBSIDE_CONTEXT]
    completions: []
  routes: [GET /healthz, GET /readyz, GET /metrics, GET /v1/addons, GET /v1/addons/a, GET /v1/addons/a/clusters/c,
    GET /v1/clusters/c, GET /v1/placements/n/p]
  metrics: [controller_runtime_active_workers, controller_runtime_max_concurrent_reconciles,
    controller_runtime_reconcile_errors_total, controller_runtime_reconcile_panics_total,
    controller_runtime_reconcile_time_seconds, controller_runtime_reconcile_total, hubside_addon_confirmations_total,
    hubside_addon_evaluations_total, hubside_addon_installations, hubside_addon_removals_held,
    hubside_addon_writes_total, hubside_build_info, hubside_cache_lists_total, hubside_cache_objects,
    hubside_cache_unreadable_objects, hubside_dry_run_differing_objects, hubside_watch_errors_total,
    hubside_watch_healthy, leader_election_master_status, process_cpu_seconds_total, process_max_fds,
    process_open_fds, process_resident_memory_bytes, process_start_time_seconds, process_threads,
    process_virtual_memory_bytes, rest_client_requests_total, workqueue_adds_total, workqueue_depth,
    workqueue_longest_running_processor_seconds, workqueue_queue_duration_seconds, workqueue_retries_total,
    workqueue_unfinished_work_seconds, workqueue_work_duration_seconds]
scheduler-watcher:
  commands:
    run: [--wake, --leaving, --api-auth, --listen, --kubeconfig, --context, --kube-api-qps, --kube-api-burst,
      --leader-elect, --leader-elect-lease-duration, --leader-elect-renew-deadline, --leader-elect-retry-period,
      --leader-elect-resource-namespace, --log-level, --log-format, HUBSIDE_WAKE, HUBSIDE_LEAVING, HUBSIDE_API_AUTH,
      HUBSIDE_LISTEN, HUBSIDE_KUBECONFIG, HUBSIDE_CONTEXT, HUBSIDE_KUBE_API_QPS, HUBSIDE_KUBE_API_BURST,
      HUBSIDE_LEADER_ELECT, HUBSIDE_LEADER_ELECT_LEASE_DURATION, HUBSIDE_LEADER_ELECT_RENEW_DEADLINE,
      HUBSIDE_LEADER_ELECT_RETRY_PERIOD, HUBSIDE_LEADER_ELECT_RESOURCE_NAMESPACE, HUBSIDE_LOG_LEVEL,
      HUBSIDE_LOG_FORMAT]
    explain: [--clusters, --now, --output, --kubeconfig, --context, -o, HUBSIDE_CLUSTERS, HUBSIDE_NOW, HUBSIDE_OUTPUT,
      HUBSIDE_KUBECONFIG, HUBSIDE_CONTEXT]
    check: [--placements, --wake, --leaving, --now, --output, --kubeconfig, --context, -o, HUBSIDE_PLACEMENTS,
      HUBSIDE_WAKE, HUBSIDE_LEAVING, HUBSIDE_NOW, HUBSIDE_OUTPUT, HUBSIDE_KUBECONFIG, HUBSIDE_CONTEXT]
    tail: [--server, --token-file, HUBSIDE_SERVER, HUBSIDE_TOKEN_FILE]
    completions: []
  routes: [GET /healthz, GET /readyz, GET /metrics, GET /v1/changes, POST /v1/claims, POST /v1/claims/1/done,
    POST /v1/claims/1/extend, POST /v1/claims/1/retry, GET /v1/queue, POST /v1/queue]
  metrics: [hubside_build_info, hubside_cache_lists_total, hubside_cache_objects, hubside_cache_unreadable_objects,
    hubside_watch_errors_total, hubside_watch_healthy, hubside_watcher_claim_expiries_total,
    hubside_watcher_claim_retries_total, hubside_watcher_claims_total, hubside_watcher_clusters,
    hubside_watcher_eligible_clusters, hubside_watcher_placements, hubside_watcher_queue_depth,
    hubside_watcher_queue_oldest_waiting_seconds, hubside_watcher_streams, hubside_watcher_streams_lagged_total,
    hubside_watcher_unfulfilled_placements, hubside_watcher_update_reasons_total,
    hubside_watcher_updates_ignored_total, hubside_watcher_updates_total, hubside_watcher_upstream_wakeups_total,
    hubside_watcher_wakeups_total, leader_election_master_status, process_cpu_seconds_total, process_max_fds,
    process_open_fds, process_resident_memory_bytes, process_start_time_seconds, process_threads,
    process_virtual_memory_bytes, rest_client_requests_total]
interpreter-service:
  commands:
    serve: [--webhook-listen, --listen, --tls-cert-file, --tls-private-key-file, --reload-interval, --shutdown-delay,
      --threads, --customizations, --lua-workers, --lua-backlog, --lua-timeout, --lua-memory-mib, --max-body-bytes,
      --max-connections, --read-timeout, --idle-timeout, --log-level, --log-format, HUBSIDE_WEBHOOK_LISTEN,
      HUBSIDE_LISTEN, HUBSIDE_TLS_CERT_FILE, HUBSIDE_TLS_PRIVATE_KEY_FILE, HUBSIDE_RELOAD_INTERVAL,
      HUBSIDE_SHUTDOWN_DELAY, HUBSIDE_THREADS, HUBSIDE_CUSTOMIZATIONS, HUBSIDE_LUA_WORKERS, HUBSIDE_LUA_BACKLOG,
      HUBSIDE_LUA_TIMEOUT, HUBSIDE_LUA_MEMORY_MIB, HUBSIDE_MAX_BODY_BYTES, HUBSIDE_MAX_CONNECTIONS,
      HUBSIDE_READ_TIMEOUT, HUBSIDE_IDLE_TIMEOUT, HUBSIDE_LOG_LEVEL, HUBSIDE_LOG_FORMAT]
    interpret: [--filename, --recursive, --check, --operation, --desired-file, --observed-file, --status-file,
      --desired-replica, --output, --lua-timeout, --lua-memory-mib, -f, -R, -o, HUBSIDE_FILENAME, HUBSIDE_RECURSIVE,
      HUBSIDE_CHECK, HUBSIDE_OPERATION, HUBSIDE_DESIRED_FILE, HUBSIDE_OBSERVED_FILE, HUBSIDE_STATUS_FILE,
      HUBSIDE_DESIRED_REPLICA, HUBSIDE_OUTPUT, HUBSIDE_LUA_TIMEOUT, HUBSIDE_LUA_MEMORY_MIB]
    kinds: [--customizations, --output, -o, HUBSIDE_CUSTOMIZATIONS, HUBSIDE_OUTPUT]
    webhook-config: [--url, --service, --ca-file, --customizations, --kind, --operation, --lua-only,
      --include-secrets, --name, --timeout, HUBSIDE_URL, HUBSIDE_SERVICE, HUBSIDE_CA_FILE, HUBSIDE_CUSTOMIZATIONS,
      HUBSIDE_KIND, HUBSIDE_OPERATION, HUBSIDE_LUA_ONLY, HUBSIDE_INCLUDE_SECRETS, HUBSIDE_NAME, HUBSIDE_TIMEOUT]
    completions: []
  routes: [GET /healthz, GET /readyz, GET /metrics]
  metrics: [certwatcher_read_certificate_errors_total, certwatcher_read_certificate_total,
    controller_runtime_webhook_latency_seconds, controller_runtime_webhook_requests_in_flight,
    controller_runtime_webhook_requests_total, hubside_build_info,
    hubside_interpreter_certificate_expiration_timestamp_seconds, hubside_interpreter_connections,
    hubside_interpreter_connections_refused_total, hubside_interpreter_customization_reload_errors_total,
    hubside_interpreter_customization_reloads_total, hubside_interpreter_customizations,
    hubside_interpreter_customizations_stale, hubside_interpreter_lua_timeouts_total,
    hubside_interpreter_request_duration_seconds, hubside_interpreter_requests_total, process_cpu_seconds_total,
    process_max_fds, process_open_fds, process_resident_memory_bytes, process_start_time_seconds, process_threads,
    process_virtual_memory_bytes]
