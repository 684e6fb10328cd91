/** Runs a program against Pulumi's mocks, which show resource shapes and validation and start nothing. */
import * as pulumi from "@pulumi/pulumi";
import { local } from "../../components/platforms/local";

export { ConsulCluster, NomadCluster, SearchCluster } from "../../components";
export { local } from "../../components/platforms/local";

/** What the identity and certificate resources would have made. */
const OUTPUTS: Record<string, object> = {
  Identity: { recoveryToken: "RECOVERY" },
  Authority: { ca: { certificate: "CA", privateKey: "CA KEY" }, certificate: "CA", earlier: [] },
  AdminToken: { keyring: { key: "TOKEN", retired: [] } },
  GossipKey: { keyring: { key: "GOSSIP", retired: [] } },
  Certificate: { certificate: "CERT", privateKey: "KEY" },
  Rollout: { members: [], pending: [] },
};

export const valueOf = <Value>(output: pulumi.Output<Value>) => (output as any).promise() as Promise<Value>;

const unwrap = (value: any): any =>
  JSON.parse(JSON.stringify(value), (_, item) => (pulumi.runtime.isRpcSecret(item) ? item.value : item));

const inputs: Record<string, any> = {};

export function useMocks(stack = "test") {
  const newResource = ({ type, name, inputs: given }: pulumi.runtime.MockResourceArgs) => {
    inputs[name] = unwrap(given);
    return { id: "0123abcd", state: { ...given, ...OUTPUTS[type.split(":").at(-1)!] } };
  };
  return pulumi.runtime.setMocks({ newResource, call: () => ({}) }, "quorum", stack);
}

/** The inputs of the rollout of a cluster with these arguments. */
export async function rolloutOf(Cluster: any, args: object, platform: object = {}) {
  await valueOf(
    new Cluster("test", { platform: local({ directory: "/srv", ...platform }), ...args }).address,
  );
  return inputs["test-rollout"];
}
