#!/usr/bin/env bash
# A real Kubernetes for tests: no Docker, no registry, no cgroups. It has three nodes in three zones,
# each with its own kubelet, containerd and kube-proxy in a network namespace of its own.
#
#   cluster.sh up    DIR                  start; writes DIR/kubeconfig
#   cluster.sh image DIR NAME PROGRAM...  load an image: busybox + PROGRAMs in /bin (a folder is copied to /)
#   cluster.sh exec  DIR COMMAND...       run COMMAND in the control plane's network
#   cluster.sh down  DIR                  stop everything; logs stay in DIR/log
#
# Call it as root. Root only prepares namespaces: every daemon and pod runs as
# an unprivileged user, sees cgroups read-only, and has no route to the outside.
# The API server is therefore reachable only through `exec`.
#
# conda-forge: kubernetes-server kubernetes-node kubernetes-client etcd coredns
# Debian:      containerd runc containernetworking-plugins busybox-static
#              iproute2 nftables openssl procps
set -euo pipefail

readonly FIRST_ID=200000 # host uid and gid of the cluster's root; needs no account
readonly NODES=(1 2 3) # node N is node-N in zone-N, at $LAN.1N, with pods in $PODS.N.0/24
readonly LAN=10.240.0 PODS=10.244
readonly HUB_IP=$LAN.1 # the control plane, DNS, and the router between nodes
readonly VIRTUAL_CIDR=10.96.0.0/15 SERVICE_CIDR=10.96.0.0/16 # the other half is for load balancers
readonly LAB=/run/lab # DIR, as the cluster sees it
readonly PROGRAMS=(etcd kube-apiserver kube-controller-manager kube-scheduler
  kubelet kube-proxy kubectl coredns containerd containerd-shim-runc-v2 ctr runc)
CNI_PATH=${CNI_PATH:-/usr/lib/cni}
self=$(realpath "$0")

die() { echo "cluster.sh: $*" >&2; exit 1; }
usage() { sed -n '5,8s/^# *//p' "$self" >&2; exit 2; }

# Prints the host pid of the cluster's init. The start time guards against pid reuse.
init_pid() {
  local pid started
  [[ -f $dir/pid ]] && read -r pid started <"$dir/pid" &&
    [[ $(awk '$3 != "Z" {print $22}' "/proc/$pid/stat" 2>/dev/null) == "$started" ]] &&
    echo "$pid"
}

# Runs a command in all of the cluster's namespaces, as its root.
inside() {
  nsenter --target "$(init_pid)" --user --mount --net --pid \
    env PATH=/run/bin:/usr/sbin:/usr/bin HOME=$LAB KUBECONFIG=$LAB/kubeconfig "$@"
}

# await WHAT COMMAND...: retries for two minutes, or until the cluster dies.
await() {
  local what=$1 deadline=$((SECONDS + 120))
  shift
  until "$@" >/dev/null 2>&1; do
    kill -0 "$launcher" 2>/dev/null && ((SECONDS < deadline)) ||
      die "gave up waiting for $what; see $dir/log"
    sleep 0.2
  done
}

write_config() {
  local token node
  token=$(openssl rand -hex 16)
  mkdir -p "$dir"/{log,etc,var/lib,var/log,volumes}
  echo "$token,admin,admin,system:masters" >"$dir/etc/tokens.csv"
  openssl req -x509 -newkey rsa:2048 -nodes -days 30 -subj /CN=lab \
    -addext "subjectAltName=IP:127.0.0.1,IP:$HUB_IP,IP:10.96.0.1,DNS:kubernetes.default.svc" \
    -keyout "$dir/etc/tls.key" -out "$dir/etc/tls.crt" 2>/dev/null

  cat >"$dir/kubeconfig" <<END
apiVersion: v1
kind: Config
current-context: lab
contexts: [{name: lab, context: {cluster: lab, user: admin}}]
users: [{name: admin, user: {token: "$token"}}]
clusters:
  - name: lab
    cluster:
      server: https://$HUB_IP:6443
      certificate-authority-data: $(base64 -w0 "$dir/etc/tls.crt")
END

  cat >"$dir/etc/containerd.toml" <<END
version = 2
[plugins."io.containerd.internal.v1.opt"]
  path = "/var/lib/containerd-opt"
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "localhost/pause:lab"
  disable_cgroup = true
  disable_apparmor = true
  disable_hugetlb_controller = true
  restrict_oom_score_adj = true
  containerd.snapshotter = "overlayfs"
  cni.bin_dir = "$CNI_PATH"
  cni.conf_dir = "/var/lib/cni-config"
END

  for node in "${NODES[@]}"; do
    mkdir -p "$dir/node-$node"/{lib/cni-config,log}
    cat >"$dir/node-$node/lib/cni-config/lab.conflist" <<END
{"cniVersion": "1.0.0", "name": "lab", "plugins": [{
  "type": "bridge", "bridge": "cni0", "hairpinMode": true,
  "ipam": {"type": "host-local", "subnet": "$PODS.$node.0/24", "gateway": "$PODS.$node.1",
           "routes": [{"dst": "$VIRTUAL_CIDR"}, {"dst": "$PODS.0.0/16"}, {"dst": "$LAN.0/24"}]}}]}
END
  done

  cat >"$dir/etc/kubelet.yaml" <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
featureGates: {KubeletInUserNamespace: true}
cgroupsPerQOS: false
enforceNodeAllocatable: []
failCgroupV1: false
failSwapOn: false
makeIPTablesUtilChains: false
localStorageCapacityIsolation: false
evictionHard: {memory.available: "0%"}
imageGCHighThresholdPercent: 100 # a collected image could never be pulled again
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
volumePluginDir: /var/lib/kubelet/volume-plugins
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
clusterDNS: [$HUB_IP]
clusterDomain: cluster.local
resolvConf: ""
END

  # The zeros keep kube-proxy away from conntrack settings, some of which the whole machine shares.
  cat >"$dir/etc/kube-proxy.yaml" <<END
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
mode: nftables
clientConnection: {kubeconfig: $LAB/kubeconfig}
clusterCIDR: $PODS.0.0/16
oomScoreAdj: 0
conntrack: {maxPerCore: 0, tcpEstablishedTimeout: 0s, tcpCloseWaitTimeout: 0s}
END

  cat >"$dir/etc/Corefile" <<END
.:53 {
  bind $HUB_IP
  errors
  kubernetes cluster.local {
    kubeconfig $LAB/kubeconfig lab
  }
}
END
  chown -R "$FIRST_ID:$FIRST_ID" "$dir"
  chmod 700 "$dir"
}

# Stage 1, real root in a private mount namespace: lay out files, then drop root.
stage_mounts() {
  local program mountpoint
  cd "$dir"
  mount -n -t tmpfs -o "mode=755,uid=$FIRST_ID,gid=$FIRST_ID" tmpfs /run
  mkdir $LAB /run/bin
  mount -n --no-canonicalize --bind . $LAB
  for program in "${PROGRAMS[@]}"; do
    touch "/run/bin/$program"
    mount -n --bind "$(command -v "$program")" "/run/bin/$program"
  done
  install -m 755 "$self" /run/bin/cluster.sh
  mount -n --bind $LAB/var/lib /var/lib
  mount -n --bind $LAB/var/log /var/log
  # "bind" confines the remount to this namespace's view.
  for mountpoint in $(findmnt -rn -t cgroup,cgroup2 -o TARGET | sort -u); do
    mount -n -o remount,bind,ro "$mountpoint"
  done
  cd $LAB
  exec setpriv --reuid $FIRST_ID --regid $FIRST_ID --clear-groups \
    env -i PATH=/run/bin:/usr/sbin:/usr/bin HOME=$LAB KUBECONFIG=$LAB/kubeconfig \
    unshare --user --keep-caps --net --mount --uts --ipc --pid --mount-proc --kill-child \
    bash -c 'until [[ -e mapped ]]; do sleep 0.05; done; exec cluster.sh stage-init .'
}

daemon() { "$@" >"log/${node:+node-$node-}$1.log" 2>&1 & }

# With a fixed MAC: otherwise the bridge's changes as pods come and go.
add_bridge() {
  ip link add "$1" address 02:00:00:00:00:01 up type bridge
  ip address add "$2/24" dev "$1"
}

# Stage 2, pid 1 of the cluster. When it ends, the kernel ends all the rest.
stage_init() {
  local each
  hostname lab
  ip link set lo up
  add_bridge lan $HUB_IP
  # Every route and setting here and in a node belongs to its own network namespace alone.
  echo 1 >/proc/sys/net/ipv4/ip_forward
  ip route add $VIRTUAL_CIDR via $LAN.11
  for each in "${NODES[@]}"; do
    ip route add "$PODS.$each.0/24" via "$LAN.1$each"
    node=$each unshare --net --mount --uts cluster.sh stage-node . &
    until [[ $(readlink /proc/$!/ns/net) != "$(readlink /proc/self/ns/net)" ]]; do sleep 0.05; done
    ip link add "node-$each" master lan up type veth peer name eth0 netns $!
  done

  daemon etcd --data-dir /var/lib/etcd \
    --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379
  daemon kube-apiserver --etcd-servers http://127.0.0.1:2379 \
    --advertise-address $HUB_IP --service-cluster-ip-range $SERVICE_CIDR \
    --tls-cert-file etc/tls.crt --tls-private-key-file etc/tls.key \
    --token-auth-file etc/tokens.csv --authorization-mode RBAC \
    --service-account-issuer https://kubernetes.default.svc \
    --service-account-key-file etc/tls.key --service-account-signing-key-file etc/tls.key \
    --kubelet-preferred-address-types InternalIP
  until kubectl get --raw /readyz >/dev/null 2>&1; do
    (($(jobs -rp | wc -l) == ${#NODES[@]} + 2)) || die "a node, etcd or kube-apiserver exited"
    sleep 0.3
  done
  daemon kube-controller-manager --kubeconfig kubeconfig --leader-elect=false --secure-port 0 \
    --service-account-private-key-file etc/tls.key --root-ca-file etc/tls.crt \
    --flex-volume-plugin-dir /var/lib/kubelet/volume-plugins
  daemon kube-scheduler --kubeconfig kubeconfig --leader-elect=false --secure-port 0
  touch serving
  daemon coredns -conf etc/Corefile
  wait -n || true
  die "a daemon exited"
}

# Stage 3, one node. It has its own /var and container runtime, and shares the folder of volumes.
stage_node() {
  local other
  hostname "node-$node"
  mount -n --bind "node-$node/lib" /var/lib
  mount -n --bind "node-$node/log" /var/log
  mkdir -p /run/netns /run/containerd "/run/node-$node"
  mount -n -t tmpfs tmpfs /run/netns
  mount -n --bind "/run/node-$node" /run/containerd
  mount --make-rshared /
  until ip link set eth0 up 2>/dev/null; do sleep 0.05; done
  ip link set lo up
  ip address add "$LAN.1$node/24" dev eth0
  add_bridge cni0 "$PODS.$node.1"
  ip route add $VIRTUAL_CIDR via $HUB_IP
  for other in "${NODES[@]}"; do
    ((other == node)) || ip route add "$PODS.$other.0/24" via "$LAN.1$other"
  done
  echo 1 >/proc/sys/net/ipv4/ip_forward
  echo 1 >/proc/sys/net/bridge/bridge-nf-call-iptables
  # As in a cloud, a machine outside Kubernetes sees a pod at its node's address.
  nft "add table ip lab; add chain ip lab out { type nat hook postrouting priority 110; }
    add rule ip lab out ip saddr $PODS.0.0/16 ip daddr $LAN.128/25 masquerade"

  daemon containerd --config etc/containerd.toml
  until [[ -e serving ]]; do sleep 0.2; done
  daemon kubelet --kubeconfig kubeconfig --config etc/kubelet.yaml --node-ip "$LAN.1$node" \
    --node-labels "topology.kubernetes.io/zone=zone-$node"
  daemon kube-proxy --config etc/kube-proxy.yaml
  wait -n || true
  die "a daemon of node-$node exited"
}

nodes_are_schedulable() {
  [[ $(inside kubectl get nodes \
    -o 'jsonpath={range .items[*]}{.status.conditions[?(@.type=="Ready")].status}{.spec.taints}{"\n"}{end}' |
    grep -cx True) == "${#NODES[@]}" ]]
}

up() {
  local program pid node
  for program in "${PROGRAMS[@]}" busybox ip nft openssl pgrep setpriv; do
    command -v "$program" >/dev/null || die "$program is not on PATH"
  done
  [[ -x $CNI_PATH/bridge ]] || die "no CNI plugins in $CNI_PATH; set CNI_PATH"
  [[ ! -e $dir || -z $(ls -A "$dir") ]] || die "$dir must be new or empty"
  write_config

  setsid unshare --mount "$self" stage-mounts "$dir" </dev/null >"$dir/log/init.log" 2>&1 &
  launcher=$!
  trap 'down; kill -KILL "$launcher" 2>/dev/null' EXIT
  await "the namespaces" pgrep -P "$launcher" -U $FIRST_ID
  pid=$(pgrep -P "$launcher" -U $FIRST_ID)
  echo "$pid $(awk '{print $22}' "/proc/$pid/stat")" >"$dir/pid"
  echo "0 $FIRST_ID 65536" >"/proc/$pid/uid_map"
  echo "0 $FIRST_ID 65536" >"/proc/$pid/gid_map"
  touch "$dir/mapped"

  for node in "${NODES[@]}"; do
    await containerd inside test -S "/run/node-$node/containerd.sock"
  done
  image localhost/pause:lab
  await "the API server" inside kubectl get --raw /readyz
  echo "API server ready after $SECONDS s"
  await "the nodes" nodes_are_schedulable
  await "the default service account" inside kubectl get serviceaccount default
  trap - EXIT
  echo "nodes ready after $SECONDS s; kubeconfig: $dir/kubeconfig"
}

# One layer in `docker save` format. The default command sleeps, as a pause image must.
image() {
  local name=$1 build root program applet library node
  shift
  build=$(mktemp -d "$dir/image.XXXXXX")
  root=$build/root
  install -d "$root"/{,bin,etc}
  install -d -m 1777 "$root/tmp"
  echo 'root:x:0:0::/:/bin/sh' >"$root/etc/passwd"
  for program in busybox "$@"; do
    if [[ -d $program ]]; then
      cp -a "$program/." "$root"
      continue
    fi
    program=$(type -P "$program") || die "a program for $name is not on PATH: $*"
    install "$program" "$root/bin/"
    # ldd does not name the loader of a program that needs nothing else.
    for library in $(ldd "$program" 2>/dev/null | grep -o '/[^ ]*') $(ldd /bin/sh | grep -o '/[^ ]*/ld-[^ ]*'); do
      install -D "$library" "$root$library"
    done
  done
  for applet in $(busybox --list); do
    [[ -e $root/bin/$applet ]] || ln -s busybox "$root/bin/$applet"
  done
  tar -C "$root" -cf "$build/layer.tar" .
  cat >"$build/config.json" <<END
{"os": "linux", "architecture": "$(dpkg --print-architecture)",
 "config": {"Env": ["PATH=/bin"], "Cmd": ["sleep", "2147483647"]},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:$(sha256sum "$build/layer.tar" | cut -c-64)"]}}
END
  echo "[{\"Config\": \"config.json\", \"RepoTags\": [\"$name\"], \"Layers\": [\"layer.tar\"]}]" \
    >"$build/manifest.json"
  for node in "${NODES[@]}"; do
    tar -C "$build" -c manifest.json config.json layer.tar |
      inside ctr --address "/run/node-$node/containerd.sock" --namespace k8s.io images import - >/dev/null
  done
  rm -rf "$build"
}

down() {
  local pid
  pid=$(init_pid) || return 0
  kill -KILL "$pid"
  while init_pid >/dev/null; do sleep 0.1; done
}

(($# >= 2)) || usage
((EUID == 0)) || die "must be called as root"
action=$1 dir=$(realpath -m "$2")
shift 2
case $action in
  up | down) "$action" ;;
  image | exec)
    (($# >= 1)) || usage
    pid=$(init_pid) || die "no cluster is running in $dir"
    [[ $action == image ]] || KUBECONFIG=$dir/kubeconfig exec nsenter --target "$pid" --net "$@"
    image "$@"
    ;;
  stage-mounts) stage_mounts ;;
  stage-init) stage_init ;;
  stage-node) stage_node ;;
  *) usage ;;
esac
