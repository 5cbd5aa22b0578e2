apiAuth: none
maxRemovals: 0
admissionPolicies: {enabled: false}
