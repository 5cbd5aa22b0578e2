# Cases for this chart's own alerts, in the format of charts/library/alert-cases.yaml.
HubsideLeaseUnmarked:
  fires: [{"hubside_taint_unmarked_expired_leases{OURS}": 0+0x40 1+0x19}]
  quiet:
    - {"hubside_taint_unmarked_expired_leases{OURS}": 0+0x50 40+0x2 0+0x6, "hubside_taint_expired_leases{OURS}": 3+0x60}
