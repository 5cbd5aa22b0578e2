wake: upstream
leaving: gone
apiAuth: none
