httpsPort: 9443
