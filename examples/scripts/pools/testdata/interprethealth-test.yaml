name: a ready pool is healthy
operation: InterpretHealth
observedObj: {apiVersion: example.com/v1, kind: CachePool, status: {phase: Ready}}
output: {healthy: true}
---
name: a pool without a status is not
operation: InterpretHealth
observedObj: {apiVersion: example.com/v1, kind: QueuePool}
output: {healthy: false}
