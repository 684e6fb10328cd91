// What a cloud adds to Kubernetes, for the test cluster in the directory given as the argument: it provisions
// and grows volumes, and gives each LoadBalancer Service an address. Sizes are recorded, not enforced.
import { chownSync, mkdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { CoreV1Api, KubeConfig, StorageV1Api } from "@kubernetes/client-node";

const volumes = join(process.argv[2], "volumes");
const config = new KubeConfig();
config.loadFromDefault();
const core = config.makeApiClient(CoreV1Api);
const storage = config.makeApiClient(StorageV1Api);
const set = (path, value) => [{ op: "add", path, value }];

/** A volume stays on the node that the scheduler chose for its first pod. */
async function provision({ metadata: { name, namespace, uid, annotations }, spec }) {
  const node = annotations?.["volume.kubernetes.io/selected-node"];
  if (!node) return;
  const { items: classes } = await storage.listStorageClass();
  if (!classes.some(({ metadata }) => metadata.name === spec.storageClassName)) return;
  const owner = statSync(volumes);
  mkdirSync(join(volumes, uid), { recursive: true, mode: 0o755 });
  chownSync(join(volumes, uid), owner.uid, owner.gid);
  const onNode = { key: "kubernetes.io/hostname", operator: "In", values: [node] };
  await core.createPersistentVolume({
    body: {
      metadata: { name: uid },
      spec: {
        capacity: spec.resources.requests,
        accessModes: spec.accessModes,
        storageClassName: spec.storageClassName,
        claimRef: { name, namespace, uid },
        // Unlike hostPath, a local volume honours fsGroup, as a cloud disk does.
        local: { path: `/run/lab/volumes/${uid}` },
        nodeAffinity: { required: { nodeSelectorTerms: [{ matchExpressions: [onNode] }] } },
      },
    },
  });
}

async function grow({ metadata: { name, namespace }, spec: { volumeName, resources } }) {
  await core.patchPersistentVolume({ name: volumeName, body: set("/spec/capacity", resources.requests) });
  const body = set("/status/capacity", resources.requests);
  await core.patchNamespacedPersistentVolumeClaimStatus({ name, namespace, body });
}

function balance({ metadata: { name, namespace }, spec }) {
  const ingress = [{ ip: spec.clusterIP.replace("10.96.", "10.97.") }];
  return core.patchNamespacedServiceStatus({
    name,
    namespace,
    body: set("/status/loadBalancer", { ingress }),
  });
}

function report(error) {
  if (error.code !== 409) console.error(error.message);
}

for (;;) {
  for (const claim of (await core.listPersistentVolumeClaimForAllNamespaces()).items) {
    const size = claim.status.capacity?.storage;
    if (!claim.spec.volumeName) await provision(claim).catch(report);
    else if (size && size !== claim.spec.resources.requests.storage) await grow(claim).catch(report);
  }
  const balancers = await core.listServiceForAllNamespaces({ fieldSelector: "spec.type=LoadBalancer" });
  for (const service of balancers.items) {
    if (!service.status.loadBalancer.ingress) await balance(service).catch(report);
  }
  await sleep(400);
}
