clusterSelector: "region in (east, north-east),tier!=Edge,!retired"
brakeThreshold: 62.5%
taintAfter: 1m30s
untaintAfter: 5m
takeOver:
  failOpenAfter: 10m
  serviceAccount: {namespace: multicluster-engine, name: cluster-manager-registration-controller-sa}
