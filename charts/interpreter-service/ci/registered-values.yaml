kubeconfig: {secretName: karmada, key: config, context: karmada-apiserver}
registration: {name: team, leaseNamespace: hubside, timeout: 5s, includeSecrets: true}
