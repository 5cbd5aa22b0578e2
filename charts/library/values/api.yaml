# How callers of `/v1/` are checked. With `none`, whoever reaches the port may call.
# @schema {enum: [kubernetes, none]}
apiAuth: kubernetes
