certificate:
  # Who makes the serving certificate. `helm template` makes a new `generated` one each time.
  # With `none`, which the webhook refuses, `/v1/` takes tokens only from inside the pod.
  # @schema {enum: [generated, certManager, existing, none]}
  mode: generated
  # More DNS names for a certificate that the chart or cert-manager issues.
  # @schema {items: {type: string, minLength: 1}}
  extraDnsNames: []
  # More IP addresses for it.
  # @schema {items: {type: string, minLength: 1}}
  extraIpAddresses: []
  # For `certManager`: your own issuer, in place of a CA for this release.
  issuerRef: {}
  # For `existing`: the Secret with `tls.crt` and `tls.key`.
  existingSecret: ""
  # The CA that callers should trust, as PEM, if the Secret has no `ca.crt`.
  # @schema {pattern: "^$|-----BEGIN CERTIFICATE-----", not: {pattern: PRIVATE KEY}}
  caBundle: ""

# How often the certificate and other mounted files are read again.
# @duration
reloadInterval: 10s
# How long a pod keeps serving after SIGTERM, so that clients can move to another.
# @duration
shutdownDelay: 5s
