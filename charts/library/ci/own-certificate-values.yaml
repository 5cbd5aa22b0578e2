certificate:
  mode: existing
  existingSecret: own-tls
  caBundle: |
    -----BEGIN CERTIFICATE-----
    -----END CERTIFICATE-----
