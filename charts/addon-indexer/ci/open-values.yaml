apiAuth: none
maxRemovals: 0
