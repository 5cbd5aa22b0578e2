wake: upstream
leaving: gone
apiAuth: none
watchBindings: true
