/** What the package's dynamic resources share. Their code runs in the provider process. */
import * as pulumi from "@pulumi/pulumi";

export type ResourceKind =
  | "Identity"
  | "Authority"
  | "AdminToken"
  | "GossipKey"
  | "Certificate"
  | "Guard"
  | "Rollout"
  | "Restoration"
  | "Refusal"
  | "Seed"
  | "Grant"
  | "Presence"
  | "Handover"
  | "PoolGuard"
  | "PoolRollout";

/**
 * The text that Pulumi stores as the resource's provider. It only finds the installed package, from the
 * project or from beside the SDK, so that state holds no code of ours and never changes with an upgrade.
 */
function providerStub(kind: ResourceKind): string {
  return `exports.handler = () => {
  const load = require("node:module").createRequire(process.cwd() + "/");
  const paths = [process.cwd(), process.mainModule.path];
  return load(load.resolve("pulumi-quorum/provider", { paths })).provider("${kind}");
};`;
}

/** The type and the stub are those that `pulumi.dynamic.Resource` would register, without its slow serializer. */
export class DynamicResource extends pulumi.CustomResource {
  constructor(kind: ResourceKind, name: string, props: pulumi.Inputs, opts: pulumi.CustomResourceOptions) {
    super(`pulumi-nodejs:dynamic/quorum:${kind}`, name, { ...props, __provider: providerStub(kind) }, opts);
  }
}

/** The resource with its outputs, each of which must be among its `props`. */
export function declare<Outputs>(
  ...args: ConstructorParameters<typeof DynamicResource>
): pulumi.CustomResource & { [Key in keyof Outputs]: pulumi.Output<Outputs[Key]> } {
  return new DynamicResource(...args) as ReturnType<typeof declare<Outputs>>;
}
