name: keeps the member's cluster IP and external IPs
operation: Retain
desiredObj:
  apiVersion: v1
  kind: Service
  spec: {ports: [{port: 8080}]}
observedObj:
  apiVersion: v1
  kind: Service
  spec: {ports: [{port: 80}], clusterIP: 10.0.0.7, externalIPs: [192.0.2.1]}
output:
  retained:
    apiVersion: v1
    kind: Service
    spec: {ports: [{port: 8080}], clusterIP: 10.0.0.7, externalIPs: [192.0.2.1]}
