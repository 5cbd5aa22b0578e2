# In the format of charts/library/alert-cases.yaml.
HubsidePlacementsStuck:
  fires: [{'hubside_watcher_stuck_placements{OURS,pod="a"}': 0+0x30 2+0x29}]
  quiet:
    - {"hubside_watcher_stuck_placements{OURS}": 0+0x30 1+0x5 0+0x23}
    - {'hubside_watcher_stuck_placements{job="other"}': 1+0x60}
