certificate: {mode: certManager}
