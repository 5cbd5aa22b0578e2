module hubside/bridge

go 1.24
