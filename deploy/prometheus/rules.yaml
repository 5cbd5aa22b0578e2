# Generated from charts/ by `cargo xtask generate`.
groups:
- name: taint-controller
  rules:
  - alert: HubsideDown
    annotations:
      summary: hubside/taint-controller has no replica that answers.
    expr: absent(up{job="taint-controller",namespace="hubside"} == 1)
    for: 5m
    labels:
      job: taint-controller
      namespace: hubside
      severity: critical
  - alert: HubsideReplicaDown
    annotations:
      summary: hubside/taint-controller has a replica that does not answer.
    expr: up{job="taint-controller",namespace="hubside"} == 0
    for: 15m
    labels:
      job: taint-controller
      namespace: hubside
      severity: warning
  - alert: HubsideRestarting
    annotations:
      summary: hubside/taint-controller keeps restarting.
    expr: >-
      changes(process_start_time_seconds{job="taint-controller",namespace="hubside"}[30m]) > 2
    for: 1m
    labels:
      job: taint-controller
      namespace: hubside
      severity: warning
  - alert: HubsideNoLeader
    annotations:
      summary: hubside/taint-controller has no leader, so no work is done.
    expr: >-
      max(leader_election_master_status{job="taint-controller",namespace="hubside"})
      == 0
    for: 5m
    labels:
      job: taint-controller
      namespace: hubside
      severity: critical
  - alert: HubsideNotReady
    annotations:
      summary: >-
        hubside/taint-controller has a replica that is not ready, as it cannot list {{
        $labels.kind }}.
    expr: >-
      hubside_watch_healthy{job="taint-controller",namespace="hubside"} == 0 and
      hubside_cache_lists_total{job="taint-controller",namespace="hubside"} == 0
    for: 10m
    labels:
      job: taint-controller
      namespace: hubside
      severity: warning
  - alert: HubsideWatchFailing
    annotations:
      summary: >-
        hubside/taint-controller cannot watch {{ $labels.kind }}, so its cache is going
        stale.
    expr: >-
      hubside_watch_healthy{job="taint-controller",namespace="hubside"} == 0 and
      hubside_cache_lists_total{job="taint-controller",namespace="hubside"} > 0
    for: 5m
    labels:
      job: taint-controller
      namespace: hubside
      severity: critical
  - alert: HubsideWatchUnstable
    annotations:
      summary: hubside/taint-controller keeps losing its watch of {{ $labels.kind }}.
    expr: >-
      increase(hubside_watch_errors_total{job="taint-controller",namespace="hubside"}[10m]) > 5 and max_over_time(hubside_watch_healthy{job="taint-controller",namespace="hubside"}[10m]) == 1
    for: 15m
    labels:
      job: taint-controller
      namespace: hubside
      severity: warning
  - alert: HubsideHubRequestsFailing
    annotations:
      summary: hubside/taint-controller sees more than 10% of its requests to the hub fail.
    expr: >-
      sum(rate(rest_client_requests_total{job="taint-controller",namespace="hubside",code!~"2..|404|409|410"}[5m])) / sum(rate(rest_client_requests_total{job="taint-controller",namespace="hubside"}[5m])) > 0.1
    for: 15m
    labels:
      job: taint-controller
      namespace: hubside
      severity: warning
  - alert: HubsideUnreadableObjects
    annotations:
      summary: hubside/taint-controller cannot read {{ $value }} of kind {{ $labels.kind }}.
    expr: >-
      max by (kind)
      (hubside_cache_unreadable_objects{job="taint-controller",namespace="hubside"}) > 0
    for: 15m
    labels:
      job: taint-controller
      namespace: hubside
      severity: warning
  - alert: HubsideWritesFailing
    annotations:
      summary: hubside/taint-controller keeps failing to write ({{ $labels.action }}).
    expr: >-
      sum by (action)
      (rate(hubside_taint_writes_total{job="taint-controller",namespace="hubside",result="error"}[25m])) > 0
    for: 30m
    labels:
      job: taint-controller
      namespace: hubside
      severity: warning
  - alert: HubsideReconcilesFailing
    annotations:
      summary: >-
        hubside/taint-controller fails more than 10% of its reconciles of {{
        $labels.controller }}.
    expr: >-
      sum by (controller)
      (rate(controller_runtime_reconcile_errors_total{job="taint-controller",namespace="hubside"}[25m])) / sum by (controller)
      (rate(controller_runtime_reconcile_total{job="taint-controller",namespace="hubside"}[25m])) > 0.1
    for: 30m
    labels:
      job: taint-controller
      namespace: hubside
      severity: warning
  - alert: HubsideConfirmationsFailing
    annotations:
      summary: >-
        hubside/taint-controller holds back writes, as direct reads do not confirm its
        cache ({{ $labels.result }}).
    expr: >-
      sum by (result)
      (rate(hubside_taint_confirmations_total{job="taint-controller",namespace="hubside",result!="current"}[10m])) > 0
    for: 15m
    labels:
      job: taint-controller
      namespace: hubside
      severity: warning
  - alert: HubsideQueueNotDraining
    annotations:
      summary: >-
        hubside/taint-controller does not get to the end of its queue {{ $labels.name
        }}.
    expr: >-
      max by (name) (workqueue_depth{job="taint-controller",namespace="hubside"}) > 0
      or max by (name)
      (workqueue_longest_running_processor_seconds{job="taint-controller",namespace="hubside"}) > 60
    for: 15m
    labels:
      job: taint-controller
      namespace: hubside
      severity: warning
  - alert: HubsideLeaseUnmarked
    annotations:
      summary: >-
        hubside/taint-controller has not marked {{ $value }} clusters whose Lease has
        expired.
    expr: >-
      min(hubside_taint_unmarked_expired_leases{job="taint-controller",namespace="hubside"}) > 0
    for: 10m
    labels:
      job: taint-controller
      namespace: hubside
      severity: warning
  - alert: HubsideBrakeEngaged
    annotations:
      summary: hubside/taint-controller holds back taints, as most clusters are silent.
    expr: >-
      max(hubside_taint_brake_engaged{job="taint-controller",namespace="hubside"}) ==
      1
    for: 1m
    labels:
      job: taint-controller
      namespace: hubside
      severity: critical
  - alert: HubsideProtectionOverridden
    annotations:
      summary: >-
        hubside/taint-controller sees another writer make the taint changes that it
        holds back.
    expr: >-
      sum(increase(hubside_taint_overrides_total{job="taint-controller",namespace="hubside"}[1h])) > 0
    for: 1m
    labels:
      job: taint-controller
      namespace: hubside
      severity: warning
- name: addon-indexer
  rules:
  - alert: HubsideDown
    annotations:
      summary: hubside/addon-indexer has no replica that answers.
    expr: absent(up{job="addon-indexer",namespace="hubside"} == 1)
    for: 5m
    labels:
      job: addon-indexer
      namespace: hubside
      severity: critical
  - alert: HubsideReplicaDown
    annotations:
      summary: hubside/addon-indexer has a replica that does not answer.
    expr: up{job="addon-indexer",namespace="hubside"} == 0
    for: 15m
    labels:
      job: addon-indexer
      namespace: hubside
      severity: warning
  - alert: HubsideRestarting
    annotations:
      summary: hubside/addon-indexer keeps restarting.
    expr: >-
      changes(process_start_time_seconds{job="addon-indexer",namespace="hubside"}[30m]) > 2
    for: 1m
    labels:
      job: addon-indexer
      namespace: hubside
      severity: warning
  - alert: HubsideNoLeader
    annotations:
      summary: hubside/addon-indexer has no leader, so no work is done.
    expr: max(leader_election_master_status{job="addon-indexer",namespace="hubside"}) == 0
    for: 5m
    labels:
      job: addon-indexer
      namespace: hubside
      severity: critical
  - alert: HubsideNotReady
    annotations:
      summary: >-
        hubside/addon-indexer has a replica that is not ready, as it cannot list {{
        $labels.kind }}.
    expr: >-
      hubside_watch_healthy{job="addon-indexer",namespace="hubside"} == 0 and
      hubside_cache_lists_total{job="addon-indexer",namespace="hubside"} == 0
    for: 10m
    labels:
      job: addon-indexer
      namespace: hubside
      severity: warning
  - alert: HubsideWatchFailing
    annotations:
      summary: >-
        hubside/addon-indexer cannot watch {{ $labels.kind }}, so its cache is going
        stale.
    expr: >-
      hubside_watch_healthy{job="addon-indexer",namespace="hubside"} == 0 and
      hubside_cache_lists_total{job="addon-indexer",namespace="hubside"} > 0
    for: 5m
    labels:
      job: addon-indexer
      namespace: hubside
      severity: critical
  - alert: HubsideWatchUnstable
    annotations:
      summary: hubside/addon-indexer keeps losing its watch of {{ $labels.kind }}.
    expr: >-
      increase(hubside_watch_errors_total{job="addon-indexer",namespace="hubside"}[10m]) > 5 and max_over_time(hubside_watch_healthy{job="addon-indexer",namespace="hubside"}[10m]) == 1
    for: 15m
    labels:
      job: addon-indexer
      namespace: hubside
      severity: warning
  - alert: HubsideHubRequestsFailing
    annotations:
      summary: hubside/addon-indexer sees more than 10% of its requests to the hub fail.
    expr: >-
      sum(rate(rest_client_requests_total{job="addon-indexer",namespace="hubside",code!~"2..|404|409|410"}[5m])) / sum(rate(rest_client_requests_total{job="addon-indexer",namespace="hubside"}[5m])) > 0.1
    for: 15m
    labels:
      job: addon-indexer
      namespace: hubside
      severity: warning
  - alert: HubsideUnreadableObjects
    annotations:
      summary: hubside/addon-indexer cannot read {{ $value }} of kind {{ $labels.kind }}.
    expr: >-
      max by (kind)
      (hubside_cache_unreadable_objects{job="addon-indexer",namespace="hubside"}) > 0
    for: 15m
    labels:
      job: addon-indexer
      namespace: hubside
      severity: warning
  - alert: HubsideCertificateExpiring
    annotations:
      summary: >-
        hubside/addon-indexer serves a certificate that expires within 14 days, or has
        expired.
    expr: >-
      min(hubside_certificate_expiration_timestamp_seconds{job="addon-indexer",namespace="hubside"}) - time() < 14 * 86400
    for: 15m
    labels:
      job: addon-indexer
      namespace: hubside
      severity: critical
  - alert: HubsideCertificateUnreadable
    annotations:
      summary: >-
        hubside/addon-indexer serves its last good certificate, and a new pod would not
        start.
    expr: >-
      sum(rate(certwatcher_read_certificate_errors_total{job="addon-indexer",namespace="hubside"}[5m])) > 0
    for: 10m
    labels:
      job: addon-indexer
      namespace: hubside
      severity: critical
  - alert: HubsideWritesFailing
    annotations:
      summary: hubside/addon-indexer keeps failing to write ({{ $labels.action }}).
    expr: >-
      sum by (action)
      (rate(hubside_addon_writes_total{job="addon-indexer",namespace="hubside",result="error"}[25m])) > 0
    for: 30m
    labels:
      job: addon-indexer
      namespace: hubside
      severity: warning
  - alert: HubsideReconcilesFailing
    annotations:
      summary: >-
        hubside/addon-indexer fails more than 10% of its reconciles of {{
        $labels.controller }}.
    expr: >-
      sum by (controller)
      (rate(controller_runtime_reconcile_errors_total{job="addon-indexer",namespace="hubside"}[25m])) / sum by (controller)
      (rate(controller_runtime_reconcile_total{job="addon-indexer",namespace="hubside"}[25m])) > 0.1
    for: 30m
    labels:
      job: addon-indexer
      namespace: hubside
      severity: warning
  - alert: HubsideConfirmationsFailing
    annotations:
      summary: >-
        hubside/addon-indexer holds back writes, as direct reads do not confirm its
        cache ({{ $labels.result }}).
    expr: >-
      sum by (result)
      (rate(hubside_addon_confirmations_total{job="addon-indexer",namespace="hubside",result!="current"}[10m])) > 0
    for: 15m
    labels:
      job: addon-indexer
      namespace: hubside
      severity: warning
  - alert: HubsideQueueNotDraining
    annotations:
      summary: hubside/addon-indexer does not get to the end of its queue {{ $labels.name }}.
    expr: >-
      max by (name) (workqueue_depth{job="addon-indexer",namespace="hubside"}) > 0 or
      max by (name)
      (workqueue_longest_running_processor_seconds{job="addon-indexer",namespace="hubside"}) > 60
    for: 15m
    labels:
      job: addon-indexer
      namespace: hubside
      severity: warning
  - alert: HubsideRemovalsHeld
    annotations:
      summary: hubside/addon-indexer holds removals that need an approval.
    expr: max(hubside_addon_removals_held{job="addon-indexer",namespace="hubside"}) > 0
    for: 5m
    labels:
      job: addon-indexer
      namespace: hubside
      severity: warning
  - alert: HubsideRolloutHalted
    annotations:
      summary: hubside/addon-indexer has halted or undone a rollout of configs.
    expr: >-
      max(hubside_addon_rollouts{job="addon-indexer",namespace="hubside",state=~"halted|undone"}) > 0
    for: 5m
    labels:
      job: addon-indexer
      namespace: hubside
      severity: warning
  - alert: HubsideRolloutStalled
    annotations:
      summary: hubside/addon-indexer has a rollout of configs in which no cluster moves.
    expr: >-
      max(hubside_addon_rollouts{job="addon-indexer",namespace="hubside",state="stalled"}) > 0
    for: 15m
    labels:
      job: addon-indexer
      namespace: hubside
      severity: warning
  - alert: HubsideSecondAddonManager
    annotations:
      summary: hubside/addon-indexer sees another manager write the status of its add-ons.
    expr: >-
      sum(increase(hubside_addon_foreign_writes_total{job="addon-indexer",namespace="hubside"}[30m])) > 3
    for: 5m
    labels:
      job: addon-indexer
      namespace: hubside
      severity: warning
- name: scheduler-watcher
  rules:
  - alert: HubsideDown
    annotations:
      summary: fleet-hubside/scheduler-watcher has no replica that answers.
    expr: absent(up{job="scheduler-watcher",namespace="fleet-hubside"} == 1)
    for: 5m
    labels:
      job: scheduler-watcher
      namespace: fleet-hubside
      severity: critical
  - alert: HubsideReplicaDown
    annotations:
      summary: fleet-hubside/scheduler-watcher has a replica that does not answer.
    expr: up{job="scheduler-watcher",namespace="fleet-hubside"} == 0
    for: 15m
    labels:
      job: scheduler-watcher
      namespace: fleet-hubside
      severity: warning
  - alert: HubsideRestarting
    annotations:
      summary: fleet-hubside/scheduler-watcher keeps restarting.
    expr: >-
      changes(process_start_time_seconds{job="scheduler-watcher",namespace="fleet-hubside"}[30m]) > 2
    for: 1m
    labels:
      job: scheduler-watcher
      namespace: fleet-hubside
      severity: warning
  - alert: HubsideNoLeader
    annotations:
      summary: fleet-hubside/scheduler-watcher has no leader, so no work is done.
    expr: >-
      max(leader_election_master_status{job="scheduler-watcher",namespace="fleet-hubside"}) == 0
    for: 5m
    labels:
      job: scheduler-watcher
      namespace: fleet-hubside
      severity: critical
  - alert: HubsideNotReady
    annotations:
      summary: >-
        fleet-hubside/scheduler-watcher has a replica that is not ready, as it cannot
        list {{ $labels.kind }}.
    expr: >-
      hubside_watch_healthy{job="scheduler-watcher",namespace="fleet-hubside"} == 0
      and hubside_cache_lists_total{job="scheduler-watcher",namespace="fleet-hubside"}
      == 0
    for: 10m
    labels:
      job: scheduler-watcher
      namespace: fleet-hubside
      severity: warning
  - alert: HubsideWatchFailing
    annotations:
      summary: >-
        fleet-hubside/scheduler-watcher cannot watch {{ $labels.kind }}, so its cache
        is going stale.
    expr: >-
      hubside_watch_healthy{job="scheduler-watcher",namespace="fleet-hubside"} == 0
      and hubside_cache_lists_total{job="scheduler-watcher",namespace="fleet-hubside"} >
      0
    for: 5m
    labels:
      job: scheduler-watcher
      namespace: fleet-hubside
      severity: critical
  - alert: HubsideWatchUnstable
    annotations:
      summary: fleet-hubside/scheduler-watcher keeps losing its watch of {{ $labels.kind }}.
    expr: >-
      increase(hubside_watch_errors_total{job="scheduler-watcher",namespace="fleet-hubside"}[10m]) > 5 and max_over_time(hubside_watch_healthy{job="scheduler-watcher",namespace="fleet-hubside"}[10m]) == 1
    for: 15m
    labels:
      job: scheduler-watcher
      namespace: fleet-hubside
      severity: warning
  - alert: HubsideHubRequestsFailing
    annotations:
      summary: >-
        fleet-hubside/scheduler-watcher sees more than 10% of its requests to the hub
        fail.
    expr: >-
      sum(rate(rest_client_requests_total{job="scheduler-watcher",namespace="fleet-hubside",code!~"2..|404|409|410"}[5m])) / sum(rate(rest_client_requests_total{job="scheduler-watcher",namespace="fleet-hubside"}[5m])) > 0.1
    for: 15m
    labels:
      job: scheduler-watcher
      namespace: fleet-hubside
      severity: warning
  - alert: HubsideUnreadableObjects
    annotations:
      summary: >-
        fleet-hubside/scheduler-watcher cannot read {{ $value }} of kind {{
        $labels.kind }}.
    expr: >-
      max by (kind)
      (hubside_cache_unreadable_objects{job="scheduler-watcher",namespace="fleet-hubside"}) > 0
    for: 15m
    labels:
      job: scheduler-watcher
      namespace: fleet-hubside
      severity: warning
  - alert: HubsideCertificateExpiring
    annotations:
      summary: >-
        fleet-hubside/scheduler-watcher serves a certificate that expires within 14
        days, or has expired.
    expr: >-
      min(hubside_certificate_expiration_timestamp_seconds{job="scheduler-watcher",namespace="fleet-hubside"}) - time() < 14 * 86400
    for: 15m
    labels:
      job: scheduler-watcher
      namespace: fleet-hubside
      severity: critical
  - alert: HubsideCertificateUnreadable
    annotations:
      summary: >-
        fleet-hubside/scheduler-watcher serves its last good certificate, and a new pod
        would not start.
    expr: >-
      sum(rate(certwatcher_read_certificate_errors_total{job="scheduler-watcher",namespace="fleet-hubside"}[5m])) > 0
    for: 10m
    labels:
      job: scheduler-watcher
      namespace: fleet-hubside
      severity: critical
  - alert: HubsidePlacementsWaiting
    annotations:
      summary: fleet-hubside/scheduler-watcher has placements that no consumer claims.
    expr: >-
      max(hubside_watcher_queue_oldest_waiting_seconds{job="scheduler-watcher",namespace="fleet-hubside"}) > 300 and on() max(max_over_time(hubside_watcher_claims_total{job="scheduler-watcher",namespace="fleet-hubside"}[7d])) > 0
    for: 5m
    labels:
      job: scheduler-watcher
      namespace: fleet-hubside
      severity: warning
  - alert: HubsidePlacementsStuck
    annotations:
      summary: >-
        fleet-hubside/scheduler-watcher sees {{ $value }} placements that are stuck,
        with the cause {{ $labels.cause }}.
    expr: >-
      max by (cause)
      (hubside_watcher_stuck_placements{job="scheduler-watcher",namespace="fleet-hubside",cause!="awaits-approval"}) > 0
    for: 15m
    labels:
      job: scheduler-watcher
      namespace: fleet-hubside
      severity: warning
  - alert: HubsideClaimsFailing
    annotations:
      summary: fleet-hubside/scheduler-watcher sees more than 10% of its claims fail or expire.
    expr: >-
      sum(rate(hubside_watcher_claim_retries_total{job="scheduler-watcher",namespace="fleet-hubside"}[10m]) + rate(hubside_watcher_claim_expiries_total{job="scheduler-watcher",namespace="fleet-hubside"}[10m])) / sum(rate(hubside_watcher_claims_total{job="scheduler-watcher",namespace="fleet-hubside"}[10m])) > 0.1
    for: 15m
    labels:
      job: scheduler-watcher
      namespace: fleet-hubside
      severity: warning
- name: interpreter-service
  rules:
  - alert: HubsideDown
    annotations:
      summary: hubside/interpreter-service has no replica that answers.
    expr: absent(up{job="interpreter-service",namespace="hubside"} == 1)
    for: 5m
    labels:
      job: interpreter-service
      namespace: hubside
      severity: critical
  - alert: HubsideReplicaDown
    annotations:
      summary: hubside/interpreter-service has a replica that does not answer.
    expr: up{job="interpreter-service",namespace="hubside"} == 0
    for: 15m
    labels:
      job: interpreter-service
      namespace: hubside
      severity: warning
  - alert: HubsideRestarting
    annotations:
      summary: hubside/interpreter-service keeps restarting.
    expr: >-
      changes(process_start_time_seconds{job="interpreter-service",namespace="hubside"}[30m]) > 2
    for: 1m
    labels:
      job: interpreter-service
      namespace: hubside
      severity: warning
  - alert: HubsideInterpretationsFailing
    annotations:
      summary: >-
        hubside/interpreter-service fails more than 5% of {{ $labels.operation }} for
        {{ $labels.kind }}.
    expr: >-
      sum by (kind, operation)
      (rate(hubside_interpreter_requests_total{job="interpreter-service",namespace="hubside",result="error"}[5m])) / sum by (kind, operation)
      (rate(hubside_interpreter_requests_total{job="interpreter-service",namespace="hubside"}[5m])) > 0.05
    for: 10m
    labels:
      job: interpreter-service
      namespace: hubside
      severity: warning
  - alert: HubsideWebhookRefusing
    annotations:
      summary: >-
        hubside/interpreter-service keeps refusing requests or connections that are
        past a limit.
    expr: >-
      sum(rate(controller_runtime_webhook_requests_total{job="interpreter-service",namespace="hubside",code=~"408|413|503"}[5m])) > 0 or sum(rate(hubside_interpreter_connections_refused_total{job="interpreter-service",namespace="hubside"}[5m])) > 0
    for: 10m
    labels:
      job: interpreter-service
      namespace: hubside
      severity: warning
  - alert: HubsideRegistrationOutOfStep
    annotations:
      summary: hubside/interpreter-service cannot bring its registration with Karmada in step.
    expr: >-
      min(hubside_interpreter_registration_in_step{job="interpreter-service",namespace="hubside"}) == 0
    for: 10m
    labels:
      job: interpreter-service
      namespace: hubside
      severity: warning
  - alert: HubsideCustomizationsStale
    annotations:
      summary: >-
        hubside/interpreter-service serves its last good scripts, and a new pod would
        not start.
    expr: >-
      max(hubside_interpreter_customizations_stale{job="interpreter-service",namespace="hubside"}) > 0
    for: 5m
    labels:
      job: interpreter-service
      namespace: hubside
      severity: critical
  - alert: HubsideCertificateExpiring
    annotations:
      summary: >-
        hubside/interpreter-service serves a certificate that expires within 14 days,
        or has expired.
    expr: >-
      min(hubside_interpreter_certificate_expiration_timestamp_seconds{job="interpreter-service",namespace="hubside"}) - time() < 14 * 86400
    for: 15m
    labels:
      job: interpreter-service
      namespace: hubside
      severity: critical
  - alert: HubsideCertificateUnreadable
    annotations:
      summary: >-
        hubside/interpreter-service serves its last good certificate, and a new pod
        would not start.
    expr: >-
      sum(rate(certwatcher_read_certificate_errors_total{job="interpreter-service",namespace="hubside"}[5m])) > 0
    for: 10m
    labels:
      job: interpreter-service
      namespace: hubside
      severity: critical
