# The cases of this chart's own alerts, in the format of charts/library/alert-cases.yaml.
HubsideRolloutHalted:
  fires:
    - 'hubside_addon_rollouts{OURS,state="halted"}': 0+0x50 1+0x9
    - 'hubside_addon_rollouts{OURS,state="undone"}': 0+0x50 1+0x9
  quiet:
    - 'hubside_addon_rollouts{OURS,state="halted"}': 0+0x57 1+0x2
      'hubside_addon_rollouts{OURS,state="progressing"}': 1+0x60
HubsideRolloutStalled:
  fires: [{'hubside_addon_rollouts{OURS,state="stalled"}': 0+0x30 1+0x29}]
  quiet:
    - 'hubside_addon_rollouts{OURS,state="stalled"}': 0+0x50 1+0x9
      'hubside_addon_rollouts{OURS,state="completed"}': 4+0x60
HubsideSecondAddonManager:
  fires: [{"hubside_addon_foreign_writes_total{OURS}": 0+0x40 1+1x19}]
  # The stock manager's last writes at a hand-over.
  quiet: [{"hubside_addon_foreign_writes_total{OURS}": 0+0x40 2+0x19}]
