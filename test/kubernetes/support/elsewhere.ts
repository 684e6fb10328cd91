/** What lies outside the test cluster: a second API server, and a machine that reaches only load balancers. */
import { randomBytes, randomInt } from "node:crypto";
import { chmodSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import execa from "execa";
import { eventually } from "./namespace";

const NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "--"];

/** Runs a program as nobody, until `stop`. */
export function serve(command: string[], options: execa.Options & { within?: string[] } = {}) {
  const [file, ...args] = [...(options.within ?? []), ...NOBODY, ...command];
  const child = execa(file, args, { ...options, reject: false, all: true });
  return { stop: () => (child.kill("SIGKILL"), child) };
}

export function openFolder() {
  const folder = mkdtempSync(join(tmpdir(), "quorum-"));
  chmodSync(folder, 0o777);
  return folder;
}

/** The cache of programs may be closed to nobody. */
export async function copyProgram(path: string, folder: string) {
  await execa("sh", ["-c", 'install -m 755 "$(command -v "$1")" "$2/program"', "-", path, folder]);
  return join(folder, "program");
}

/** Another Kubernetes cluster, with its own CA, only IPv6 Services, no nodes, and a namespace of this name. */
export async function otherCluster(namespace: string) {
  const folder = openFolder();
  const [token, port] = [randomBytes(16).toString("hex"), randomInt(7000, 8000)];
  const [key, crt] = [join(folder, "key"), join(folder, "crt")];
  const request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=other -addext subjectAltName=IP:127.0.0.1";
  await execa("openssl", [...request.split(" "), "-keyout", key, "-out", crt]);
  chmodSync(key, 0o644);
  writeFileSync(join(folder, "tokens"), `${token},admin,admin,system:masters`);
  const flags = {
    "etcd-servers": "http://127.0.0.1:2379",
    "etcd-prefix": `/${token}`,
    "bind-address": "127.0.0.1",
    "advertise-address": "fd00::1",
    "endpoint-reconciler-type": "none",
    "secure-port": port,
    "service-cluster-ip-range": "fd00:96::/112",
    "tls-cert-file": crt,
    "tls-private-key-file": key,
    "token-auth-file": join(folder, "tokens"),
    "service-account-issuer": "other",
    "service-account-key-file": key,
    "service-account-signing-key-file": key,
  };
  const program = await copyProgram("kube-apiserver", folder);
  const server = serve([program, ...Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`)]);
  const cluster = {
    server: `https://127.0.0.1:${port}`,
    "certificate-authority-data": readFileSync(crt, "base64"),
  };
  const kubeconfig = join(folder, "kubeconfig");
  const text = JSON.stringify({
    apiVersion: "v1",
    kind: "Config",
    "current-context": "laptop",
    contexts: [{ name: "laptop", context: { cluster: "other", user: "admin" } }],
    clusters: [{ name: "other", cluster }],
    users: [{ name: "admin", user: { token } }],
  });
  writeFileSync(kubeconfig, text);
  const kubectl = async (...args: string[]) =>
    (await execa("kubectl", ["--kubeconfig", kubeconfig, "--namespace", namespace, ...args])).stdout;
  await eventually(() => kubectl("create", "namespace", namespace));
  // A controller would do this.
  await kubectl("create", "configmap", "kube-root-ca.crt", `--from-file=ca.crt=${crt}`);
  const stop = () => server.stop().then(() => rmSync(folder, { recursive: true }));
  return { kubeconfig, text, kubectl, stop };
}

/** A machine beside the nodes. It has a route to the API server and to load balancers, but not to pods or cluster IPs. */
export async function outsideMachine() {
  const folder = openFolder();
  const [space, number] = [join(folder, "net"), randomInt(130, 250)];
  const within = ["nsenter", `--net=${space}`];
  const address = `10.240.0.${number}`;
  const script = `touch "$1" && unshare --net="$1" true
ip link add "out-${number}" master lan up type veth peer name eth0 netns "$1"
nsenter --net="$1" sh -ec 'ip link set lo up; ip address add ${address}/24 dev eth0; ip link set eth0 up
  ip route add 10.97.0.0/16 via 10.240.0.11'`;
  await execa("sh", ["-ec", script, "-", space]);
  const run = async (...command: string[]) => (await execa(within[0], [within[1], ...command])).stdout;
  const stop = () => execa("umount", [space]).then(() => rmSync(folder, { recursive: true }));
  return { address, folder, within, run, stop };
}
