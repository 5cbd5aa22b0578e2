# How callers of `/v1/` are checked. With `none`, whoever reaches the port may call.
# @schema {enum: [kubernetes, none]}
apiAuth: kubernetes
# The port for `/v1/` over HTTPS, of the container and of the Service.
# @schema {minimum: 1, maximum: 65535}
httpsPort: 8443
