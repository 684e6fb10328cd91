/** What the rollout uses of the Kubernetes client. In the package, this module is a bundle of just that. */
export {
  CoreV1Api,
  Exec,
  KubeConfig,
  KubernetesObjectApi,
  PatchStrategy,
  PortForward,
  ServerConfiguration,
  V1MicroTime,
  createConfiguration,
} from "@kubernetes/client-node";
