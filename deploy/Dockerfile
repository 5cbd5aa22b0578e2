# One service's image. From the root of the checkout:
#   docker build -f deploy/Dockerfile --build-arg SERVICE=taint-controller -t hubside-taint-controller:0.3.0 .
# `cargo xtask image` makes the same layout without a daemon.

ARG SERVICE

FROM rust:1.95-bookworm AS build
ARG SERVICE
WORKDIR /src
COPY . .
RUN cargo build --release --locked --package "${SERVICE:?name a service with --build-arg SERVICE}"
# The binary, the libraries that it loads, and the public CAs for a hub whose kubeconfig has none.
RUN mkdir /rootfs \
 && cp "target/release/$SERVICE" LICENSE NOTICE /rootfs/ \
 && cp --dereference --parents $(ldd "target/release/$SERVICE" | grep -o '/[^ ]*') /etc/ssl/certs/ca-certificates.crt /rootfs/
# A kubelet passes on only the user's id. Without this line, the group would be 0.
RUN echo 'hubside:x:65532:65532::/:/sbin/nologin' >/rootfs/etc/passwd

FROM scratch AS image
ARG SERVICE
LABEL org.opencontainers.image.title="hubside-$SERVICE" org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /rootfs /
USER 65532:65532

# A stage for each service, because ENTRYPOINT cannot read $SERVICE without a shell.
FROM image AS taint-controller
ENTRYPOINT ["/taint-controller"]
FROM image AS addon-indexer
ENTRYPOINT ["/addon-indexer"]
FROM image AS scheduler-watcher
ENTRYPOINT ["/scheduler-watcher"]
FROM image AS interpreter-service
ENTRYPOINT ["/interpreter-service"]

FROM ${SERVICE}
