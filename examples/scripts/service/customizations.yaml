# Adds one field to what the native handler retains. It does not run in stock Karmada.
apiVersion: config.karmada.io/v1alpha1
kind: ResourceInterpreterCustomization
metadata:
  name: service
spec:
  target: {apiVersion: v1, kind: Service}
  customizations:
    retention:
      luaScript: |
        local native = require("native")
        function Retain(desired, observed)
          desired = native.Retain(desired, observed)
          desired.spec.externalIPs = observed.spec.externalIPs
          return desired
        end
