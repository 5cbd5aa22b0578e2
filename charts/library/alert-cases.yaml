# For each alert, series on which it fires after an hour, and series on which it never does.
# `cargo xtask verify alerts` runs them through `promtool test rules`, for every chart that has the alert.
# Values are in promtool's notation, one a minute. OURS stands for the release's labels, and PREFIX for that of its metrics.
HubsideDown:
  fires: [{"up{OURS}": 0+0x60}, {'up{job="other"}': 1+0x60}]
  quiet: [{'up{OURS,pod="a"}': 0+0x60, 'up{OURS,pod="b"}': 1+0x60}]
HubsideReplicaDown:
  fires: [{'up{OURS,pod="a"}': 0+0x60, 'up{OURS,pod="b"}': 1+0x60}]
  quiet: [{"up{OURS}": 1+0x50 0+0x9, 'up{job="other"}': 0+0x60}]
HubsideRestarting:
  fires: [{"process_start_time_seconds{OURS}": 0+0x35 1+0x5 2+0x5 3+0x12}]
  quiet: [{"process_start_time_seconds{OURS}": 0+0x40 1+0x19}]
HubsideNoLeader:
  fires:
    - 'leader_election_master_status{OURS,pod="a"}': 1+0x30 0+0x29
      'leader_election_master_status{job="other"}': 1+0x60
  quiet:
    - 'leader_election_master_status{OURS,pod="a"}': 1+0x30 0+0x29
      'leader_election_master_status{OURS,pod="b"}': 0+0x31 1+0x28
HubsideNotReady:
  fires: [{"hubside_watch_healthy{OURS}": 0+0x60, "hubside_cache_lists_total{OURS}": 0+0x60}]
  quiet: [{"hubside_watch_healthy{OURS}": 0+0x3 1+0x56, "hubside_cache_lists_total{OURS}": 0+0x3 1+0x56}]
HubsideWatchFailing:
  fires: [{"hubside_watch_healthy{OURS}": 1+0x30 0+0x29, "hubside_cache_lists_total{OURS}": 1+0x60}]
  quiet: [{"hubside_watch_healthy{OURS}": 1+0x30 0+0x2 1+0x26, "hubside_cache_lists_total{OURS}": 1+0x60}]
HubsideWatchUnstable:
  fires: [{"hubside_watch_errors_total{OURS}": 0+2x60, "hubside_watch_healthy{OURS}": 1+0x54 0 1 0 1 0 1}]
  quiet: [{"hubside_watch_errors_total{OURS}": 0+0x30 20+0x29, "hubside_watch_healthy{OURS}": 1+0x60}]
HubsideHubRequestsFailing:
  fires:
    - {'rest_client_requests_total{OURS,code="200"}': 0+30x60, 'rest_client_requests_total{OURS,code="403"}': 0+9x60}
    - {'rest_client_requests_total{OURS,code="<error>"}': 0+9x60}
  quiet:
    - {'rest_client_requests_total{OURS,code="409"}': 0+30x60, 'rest_client_requests_total{OURS,code="500"}': 0+1x60}
HubsideUnreadableObjects:
  fires: [{"hubside_cache_unreadable_objects{OURS}": 1+0x60}]
  quiet: [{"hubside_cache_unreadable_objects{OURS}": 1+0x5 0+0x54}]
HubsideWritesFailing:
  # One object, at its longest backoff.
  fires: [{'PREFIX_writes_total{OURS,result="error"}': 0 15+0x19 16+0x19 17+0x19}]
  quiet:
    - {'PREFIX_writes_total{OURS,result="error"}': 0+0x9 15+0x50, 'PREFIX_writes_total{OURS,result="conflict"}': 0+5x60}
HubsideReconcilesFailing:
  fires:
    - "controller_runtime_reconcile_errors_total{OURS}": 0+5x60
      "controller_runtime_reconcile_total{OURS}": 0+10x60
  quiet:
    - "controller_runtime_reconcile_errors_total{OURS}": 0+1x60
      "controller_runtime_reconcile_total{OURS}": 0+100x60
HubsideConfirmationsFailing:
  fires: [{'PREFIX_confirmations_total{OURS,result="stale"}': 0+1x60}]
  quiet:
    - 'PREFIX_confirmations_total{OURS,result="stale"}': 0+0x30 3+0x29
      'PREFIX_confirmations_total{OURS,result="current"}': 0+9x60
HubsideQueueNotDraining:
  fires: [{"workqueue_depth{OURS}": 40+0x60}, {"workqueue_longest_running_processor_seconds{OURS}": 0+60x60}]
  quiet: [{"workqueue_depth{OURS}": 900+0x9 0+0x50, "workqueue_longest_running_processor_seconds{OURS}": 1+0x60}]
HubsideRemovalsHeld:
  fires: [{"hubside_addon_removals_held{OURS}": 0+0x30 200+0x29}]
  quiet: [{"hubside_addon_removals_held{OURS}": 0+0x30 200 0+0x28}]
HubsideClaimsFailing:
  fires:
    - "hubside_watcher_claims_total{OURS}": 0+10x60
      "hubside_watcher_claim_retries_total{OURS}": 0+0x60
      "hubside_watcher_claim_expiries_total{OURS}": 0+5x60
  quiet:
    - "hubside_watcher_claims_total{OURS}": 0+100x60
      "hubside_watcher_claim_retries_total{OURS}": 0+1x60
      "hubside_watcher_claim_expiries_total{OURS}": 0+1x60
HubsideInterpretationsFailing:
  fires:
    - 'hubside_interpreter_requests_total{OURS,kind="Pool",result="error"}': 0+1x60
      'hubside_interpreter_requests_total{OURS,kind="Pod",result="success"}': 0+900x60
  quiet:
    - 'hubside_interpreter_requests_total{OURS,kind="Pod",result="error"}': 0+1x60
      'hubside_interpreter_requests_total{OURS,kind="Pod",result="success"}': 0+900x60
HubsideWebhookRefusing:
  fires:
    - 'controller_runtime_webhook_requests_total{OURS,code="503"}': 0+1x60
    - "hubside_interpreter_connections_refused_total{OURS}": 0+1x60
  quiet:
    - 'controller_runtime_webhook_requests_total{OURS,code="503"}': 0+0x30 50+0x29
      'controller_runtime_webhook_requests_total{OURS,code="200"}': 0+900x60
HubsideRegistrationOutOfStep:
  fires: [{"hubside_interpreter_registration_in_step{OURS}": 1+0x30 0+0x29}]
  quiet: [{"hubside_interpreter_registration_in_step{OURS}": 1+0x30 0 0 1+0x27}]
HubsideCustomizationsStale:
  fires: [{"hubside_interpreter_customizations_stale{OURS}": 0+0x30 1+0x29}]
  quiet: [{"hubside_interpreter_customizations_stale{OURS}": 0+0x30 1 0+0x28}]
HubsideCertificateExpiring:
  # 13 and 30 days after the start.
  fires:
    - hubside_certificate_expiration_timestamp_seconds{OURS}: 1123200+0x60
      hubside_interpreter_certificate_expiration_timestamp_seconds{OURS}: 1123200+0x60
  quiet:
    - hubside_certificate_expiration_timestamp_seconds{OURS}: 2592000+0x60
      hubside_interpreter_certificate_expiration_timestamp_seconds{OURS}: 2592000+0x60
HubsideCertificateUnreadable:
  fires: [{"certwatcher_read_certificate_errors_total{OURS}": 0+6x60}]
  quiet: [{"certwatcher_read_certificate_errors_total{OURS}": 0+0x30 1+0x29}]
