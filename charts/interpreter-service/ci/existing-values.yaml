certificate:
  mode: existing
  existingSecret: webhook-tls
  caBundle: |
    -----BEGIN CERTIFICATE-----
    -----END CERTIFICATE-----
customizations: {existingConfigMap: scripts}
kubeconfig: {secretName: karmada}
unregisterOnUninstall: false
