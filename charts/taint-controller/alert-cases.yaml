# Cases for this chart's own alerts, in the format of charts/library/alert-cases.yaml.
HubsideLeaseUnmarked:
  fires: [{"hubside_taint_unmarked_expired_leases{OURS}": 0+0x40 1+0x19}]
  quiet:
    - {"hubside_taint_unmarked_expired_leases{OURS}": 0+0x50 40+0x2 0+0x6, "hubside_taint_expired_leases{OURS}": 3+0x60}
HubsideBrakeEngaged:
  fires: [{"hubside_taint_brake_engaged{OURS}": 0+0x55 1+0x4}]
  quiet: [{"hubside_taint_brake_engaged{OURS}": 0+0x30 1 0+0x28}]
HubsideProtectionOverridden:
  fires: [{"hubside_taint_overrides_total{OURS}": 0+0x30 1+0x29}]
  quiet: [{"hubside_taint_overrides_total{OURS}": 7+0x60}]
