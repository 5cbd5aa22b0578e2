# Its share in one member cluster, without the template.
apiVersion: example.com/v1
kind: WorkerPool
metadata:
  name: thumbnails
  namespace: media
spec:
  workers: 3
  paused: true
status:
  readyWorkers: 3
  queueLength: 12
