monitorLeases: false
brakeThreshold: none
taintAfter: 0s
untaintAfter: 0s
keepTaints: false
takeOver: {enabled: false, force: true}
