# Teaches the webhook a custom kind. docs/lua.md runs these scripts on the files in ../objects.
apiVersion: config.karmada.io/v1alpha1
kind: ResourceInterpreterCustomization
metadata:
  name: worker-pool
spec:
  target:
    apiVersion: example.com/v1
    kind: WorkerPool
  customizations:
    replicaResource:
      luaScript: |
        local kube = require("kube")
        function GetReplicas(pool)
          return pool.spec.workers or 1, kube.accuratePodRequirements(pool.spec.template)
        end
    replicaRevision:
      luaScript: |
        function ReviseReplica(pool, replicas)
          pool.spec.workers = replicas
          return pool
        end
    retention:
      luaScript: |
        -- An operator in the member cluster may pause the pool there.
        function Retain(desired, observed)
          desired.spec.paused = observed.spec.paused
          return desired
        end
    statusReflection:
      luaScript: |
        function ReflectStatus(pool)
          return { readyWorkers = pool.status and pool.status.readyWorkers }
        end
    statusAggregation:
      luaScript: |
        function AggregateStatus(pool, items)
          local ready = 0
          for _, item in ipairs(items or {}) do
            ready = ready + (item.status and item.status.readyWorkers or 0)
          end
          pool.status = { readyWorkers = ready }
          return pool
        end
    healthInterpretation:
      luaScript: |
        function InterpretHealth(pool)
          local ready = pool.status and pool.status.readyWorkers or 0
          return ready >= (pool.spec.workers or 1)
        end
    dependencyInterpretation:
      luaScript: |
        local kube = require("kube")
        function GetDependencies(pool)
          return kube.getPodDependencies(pool.spec.template, pool.metadata.namespace) or {}
        end
