lifecycle: hubside
removalGrace: 1s
maxRemovals: 20
workers: 4
