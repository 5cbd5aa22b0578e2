clusterSelector: "region in (east, north-east),tier!=Edge"
