# The object on the control plane.
apiVersion: example.com/v1
kind: WorkerPool
metadata:
  name: thumbnails
  namespace: media
spec:
  workers: 5
  template:
    spec:
      containers:
        - name: worker
          image: example.com/thumbnailer:2.1
          envFrom:
            - configMapRef:
                name: thumbnail-sizes
          resources:
            requests:
              cpu: 500m
              memory: 256Mi
