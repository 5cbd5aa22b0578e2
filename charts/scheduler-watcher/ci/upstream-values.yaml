wake: upstream
leaving: start
leaveHold: 2m
apiAuth: none
watchBindings: false
keepWorks:
  enabled: false
