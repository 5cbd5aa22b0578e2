# In the format of charts/library/alert-cases.yaml.
HubsidePlacementsStuck:
  fires: [{'hubside_watcher_stuck_placements{OURS,pod="a",cause="dead-cluster"}': 0+0x30 2+0x29}]
  quiet:
    - {'hubside_watcher_stuck_placements{OURS,cause="step-failed"}': 0+0x30 1+0x5 0+0x23}
    - {'hubside_watcher_stuck_placements{OURS,cause="awaits-approval"}': 1+0x60}
    - {'hubside_watcher_stuck_placements{job="other"}': 1+0x60}
HubsidePlacementsWaiting:
  fires:
    - "hubside_watcher_queue_oldest_waiting_seconds{OURS}": 0+60x60
      "hubside_watcher_claims_total{OURS}": 5+0x60
    # The consumer was lost across a restart.
    - "hubside_watcher_queue_oldest_waiting_seconds{OURS}": 0+60x60
      "hubside_watcher_claims_total{OURS}": 5 0+0x59
  quiet:
    - "hubside_watcher_queue_oldest_waiting_seconds{OURS}": 20+0x60
      "hubside_watcher_claims_total{OURS}": 0+1x60
    # There has never been a consumer.
    - "hubside_watcher_queue_oldest_waiting_seconds{OURS}": 0+60x60
      "hubside_watcher_claims_total{OURS}": 0+0x60
