# One script for two kinds. Stock Karmada has no `targets`.
apiVersion: config.karmada.io/v1alpha1
kind: ResourceInterpreterCustomization
metadata:
  name: pools
spec:
  targets:
    - {apiVersion: example.com/v1, kind: CachePool}
    - {apiVersion: example.com/v1, kind: QueuePool}
  customizations:
    healthInterpretation:
      luaScript: |
        function InterpretHealth(pool)
          return pool.status ~= nil and pool.status.phase == "Ready"
        end
