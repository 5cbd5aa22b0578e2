monitorLeases: true
clusterSelector: "region in (east, north-east),tier!=Edge,!retired"
brakeThreshold: 62.5%
taintAfter: 1m30s
untaintAfter: 5m
keepTaints: true
takeOver:
  enabled: true
  serviceAccount: {namespace: multicluster-engine, name: cluster-manager-registration-controller-sa}
