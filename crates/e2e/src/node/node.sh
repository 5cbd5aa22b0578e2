#!/bin/bash
# A one-node Kubernetes with real pods, inside namespaces of its own, with no link to any network.
#
#   node.sh WORK PROGRAM...
#
# `Node` starts it, with the paths of the programs that are not Debian's. It runs until its input closes or it is
# signalled, and then removes WORK, which must be new, short, reachable by any user, and outside /run, /opt,
# /var/lib and /var/log.
#
# Root is used for three things: the id map, one cgroup, and handing WORK over. The node itself runs as an
# unprivileged id, so the kernel keeps kubelet and kube-proxy from the machine's settings.
# Pods' CPU and memory limits, and NetworkPolicies, are not enforced.
set -euo pipefail

FIRST_ID=1000000 # The node's ids 0 to 65535 are these on the machine.
NODE_IP=192.0.2.1
PODS=10.244.0.0/24
SERVICES=10.96.0.0/16
SYSTEM_PATH=/usr/sbin:/usr/bin:/sbin:/bin

await() { # SECONDS WHAT COMMAND...
  local end=$((SECONDS + $1)) what=$2
  shift 2
  until "$@" >/dev/null 2>&1; do
    ((SECONDS < end)) || { echo "gave up waiting for $what" >&2; exit 1; }
    sleep 0.5
  done
}

certificates() {
  local new=(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 30)
  local leaf=(-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE)
  "${new[@]}" -subj /CN=node-ca -keyout ca.key -out ca.crt
  "${new[@]}" "${leaf[@]}" -subj /O=system:masters/CN=admin -keyout admin.key -out admin.crt
  "${new[@]}" "${leaf[@]}" -subj /CN=node -keyout server.key -out server.crt \
    -addext "subjectAltName=IP:$NODE_IP,IP:10.96.0.1,IP:127.0.0.1,DNS:kubernetes.default.svc"
  openssl genrsa -out tokens.key 2048
  echo "$(openssl rand -hex 16),admin,1,system:masters" >tokens.csv
}

configuration() {
  cat >kubeconfig <<END
apiVersion: v1
kind: Config
clusters: [{name: node, cluster: {server: "https://$NODE_IP:6443", certificate-authority: $WORK/etc/ca.crt}}]
users: [{name: admin, user: {client-certificate: $WORK/etc/admin.crt, client-key: $WORK/etc/admin.key}}]
contexts: [{name: node, context: {cluster: node, user: admin}}]
current-context: node
END
  cat >containerd.toml <<END
version = 2
root = "$WORK/containerd"
grpc.address = "$WORK/containerd.sock"
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "docker.io/library/pause:local"
  disable_cgroup = true
  disable_apparmor = true
  restrict_oom_score_adj = true
  cni = {bin_dir = "/usr/lib/cni", conf_dir = "$WORK/etc/cni"}
  registry.config_path = "$WORK/etc/registries"
END
  mkdir -p cni registries/docker.io
  # A missing image fails at once, at a closed port of the node's own.
  printf 'server = "http://127.0.0.1:1"\n[host]\n' >registries/docker.io/hosts.toml
  cat >cni/pods.conflist <<END
{"cniVersion": "1.0.0", "name": "pods", "plugins": [
  {"type": "ptp", "ipam": {"type": "host-local", "subnet": "$PODS", "routes": [{"dst": "0.0.0.0/0"}]}}]}
END
  cat >kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
featureGates: {KubeletInUserNamespace: true}
containerRuntimeEndpoint: unix://$WORK/containerd.sock
authentication: {x509: {clientCAFile: $WORK/etc/ca.crt}}
tlsCertFile: $WORK/etc/server.crt
tlsPrivateKeyFile: $WORK/etc/server.key
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
evictionHard: {memory.available: "0%"}
imageGCHighThresholdPercent: 100
volumePluginDir: /var/lib/kubelet/volume-plugins
clusterDNS: [$NODE_IP]
clusterDomain: cluster.local
resolvConf: ""
END
  cat >kube-proxy.yaml <<END
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
clientConnection: {kubeconfig: $WORK/etc/kubeconfig}
mode: iptables
clusterCIDR: $PODS
conntrack: {maxPerCore: 0, tcpEstablishedTimeout: 0s, tcpCloseWaitTimeout: 0s}
END
  cat >Corefile <<END
cluster.local {
  bind $NODE_IP
  kubernetes {
    kubeconfig $WORK/etc/kubeconfig node
  }
}
END
  printf 'nameserver %s\nsearch cluster.local\noptions ndots:5\n' $NODE_IP >resolv.conf
}

# Process 1 of the node. When it ends, the kernel ends everything else.
inside() {
  mount --make-rshared /
  mount -t sysfs sysfs /sys
  mount -t cgroup2 cgroup2 /sys/fs/cgroup
  for folder in /run /var/lib /var/log /opt; do mount -t tmpfs -o mode=755 tmpfs $folder; done
  # /tmp is the node's own too, but WORK may be in it.
  mkdir /run/work
  mount --bind "$WORK" /run/work
  mount -t tmpfs tmpfs /tmp
  mount --bind --mkdir /run/work "$WORK"
  umount /run/work
  mount --bind "$WORK/etc/resolv.conf" /etc/resolv.conf
  hostname node
  ip link set lo up
  ip route replace local 127.0.0.1 dev lo table local quickack 1 # Or a forwarded request may wait 40 ms.
  ip link add node0 up type bridge # It has no port: what is not for a pod or the node goes nowhere.
  ip address add $NODE_IP/24 dev node0
  ip route add default dev node0
  echo 1 >/proc/sys/net/ipv4/ip_forward

  cd "$WORK/etc"
  start() { "$@" >"$WORK/log/$1.log" 2>&1 & }
  local api_server_flags controller_manager_flags
  mapfile -t api_server_flags < <(printf %s "${API_SERVER_FLAGS:-}")
  mapfile -t controller_manager_flags < <(printf %s "${CONTROLLER_MANAGER_FLAGS:-}")
  start etcd --data-dir /var/lib/etcd
  start containerd --config containerd.toml
  start kube-apiserver --etcd-servers http://127.0.0.1:2379 --advertise-address $NODE_IP \
    --service-cluster-ip-range $SERVICES --authorization-mode RBAC --client-ca-file ca.crt \
    --token-auth-file tokens.csv --enable-admission-plugins OwnerReferencesPermissionEnforcement \
    --tls-cert-file server.crt --tls-private-key-file server.key \
    --service-account-issuer https://kubernetes.default.svc \
    --service-account-key-file tokens.key --service-account-signing-key-file tokens.key \
    --kubelet-client-certificate admin.crt --kubelet-client-key admin.key --kubelet-preferred-address-types InternalIP \
    "${api_server_flags[@]}"
  await 300 containerd ctr version
  await 400 "the API server" kubectl get --raw /readyz
  start kube-controller-manager --kubeconfig kubeconfig --leader-elect=false --secure-port 0 \
    --root-ca-file ca.crt --flex-volume-plugin-dir /var/lib/kubelet/volume-plugins "${controller_manager_flags[@]}"
  start kube-scheduler --kubeconfig kubeconfig --leader-elect=false --secure-port 0
  start kubelet --config kubelet.yaml --kubeconfig kubeconfig --node-ip $NODE_IP
  start kube-proxy --config kube-proxy.yaml
  start coredns -conf Corefile
  await 300 "the node" kubectl wait --for condition=Ready node/node --timeout 5s
  await 300 "the controllers" kubectl get serviceaccount/default configmap/kube-root-ca.crt
  touch "$WORK/ready"
  wait
}

if [[ ${1:-} == --inside ]]; then
  inside
  exit
fi

((EUID == 0)) || { echo "the node needs root, to map its user ids and make its cgroup" >&2; exit 2; }
for program in containerd runc /usr/lib/cni/ptp iptables ip busybox openssl pgrep; do
  PATH=$SYSTEM_PATH command -v "$program" >/dev/null || { echo "$program is missing: run .ci/packages" >&2; exit 2; }
done
WORK=$1
shift
cgroup=$(findmnt -nft cgroup2 -o TARGET)$(sed -n 's/^0:://p' /proc/self/cgroup)/${WORK##*/}

stop() {
  trap '' INT TERM HUP
  set +e
  [[ -e $WORK/ready ]] || tail -n 15 "$WORK"/log/*
  # shellcheck disable=SC2046 # One id in each word.
  kill -KILL $(jobs -pr) 2>/dev/null
  disown -a
  if [[ -d $cgroup ]]; then
    await 120 "the node to stop" remove_cgroup
  fi
  cd / && rm -rf "$WORK"
}
remove_cgroup() { echo 1 >"$cgroup/cgroup.kill" && find "$cgroup" -depth -type d -delete; }

umask 022
mkdir "$WORK"
trap stop EXIT
trap exit INT TERM HUP
# The input closes however the caller ends.
{ while read -r _; do :; done; kill $$; } <&0 &

mkdir "$WORK"/{bin,etc,log,.kube} "$cgroup"
(cd "$WORK/etc" && certificates && configuration) >"$WORK/log/prepare.log" 2>&1
ln -s ../etc/kubeconfig "$WORK/.kube/config"
chown -R "$FIRST_ID:$FIRST_ID" "$WORK"
chown "$FIRST_ID:$FIRST_ID" "$cgroup" "$cgroup"/cgroup.{procs,threads,subtree_control}
as_node=(setpriv --reuid "$FIRST_ID" --regid "$FIRST_ID" --clear-groups)
"${as_node[@]}" test -w "$WORK" || { echo "user $FIRST_ID cannot reach $WORK" >&2; exit 2; }

# The node's user may not be able to reach the programs' folders.
for program in "$@"; do ln -L "$program" "$WORK/bin/" 2>/dev/null || cp -L "$program" "$WORK/bin/"; done
install "$0" "$WORK/bin/node.sh"
environment=("PATH=$WORK/bin:$SYSTEM_PATH" "HOME=$WORK" "WORK=$WORK" "CONTAINERD_ADDRESS=$WORK/containerd.sock" GOGC=400)
# Over a WebSocket, `kubectl exec` may drop the first message, and then logs that among the pod's output.
environment+=(KUBECTL_REMOTE_COMMAND_WEBSOCKETS=false)

(
  echo $BASHPID >"$cgroup/cgroup.procs"
  cd "$WORK"
  exec env -i "${environment[@]}" "API_SERVER_FLAGS=${API_SERVER_FLAGS:-}" \
    "CONTROLLER_MANAGER_FLAGS=${CONTROLLER_MANAGER_FLAGS:-}" "${as_node[@]}" unshare --user \
    sh -c 'until grep -q . /proc/self/uid_map; do sleep 0.1; done; exec setpriv --pdeathsig KILL "$@"' sh \
    unshare --mount --net --pid --uts --ipc --cgroup --mount-proc --kill-child node.sh --inside
) &
outer=$!
has_own_users() { [[ $(readlink /proc/$outer/ns/user) != "$(readlink /proc/$$/ns/user)" ]]; }
await 60 "a user namespace" has_own_users
echo "0 $FIRST_ID 65536" >/proc/$outer/gid_map
echo "0 $FIRST_ID 65536" >/proc/$outer/uid_map

await 60 "the namespaces" pgrep -P $outer -x node.sh
# A command keeps the machine's process ids, so that its caller can signal it. The cgroup ends it with the node.
install /dev/stdin "$WORK/enter" <<END
#!/bin/sh -e
echo \$\$ >${cgroup@Q}/cgroup.procs
export ${environment[*]@Q}
exec nsenter --target $(pgrep -P $outer -x node.sh) --user --mount --net --uts --ipc --wdns=${WORK@Q} "\$@"
END
wait $outer
