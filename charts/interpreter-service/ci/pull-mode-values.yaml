webhookUrl: https://interpreter.example.com:8443
certificate:
  extraDnsNames: [interpreter.example.com]
  extraIpAddresses: [192.0.2.10]
service:
  type: LoadBalancer
  port: 8443
  nodePort: 30443
  annotations: {example.com/internal: "true"}
  loadBalancerSourceRanges: [192.0.2.0/24]
