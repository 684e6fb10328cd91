/**
 * The fields by which a transform would make the provider replace a resource that running members need. A
 * component may start with any value for them, and its guard refuses a change.
 */
import * as pulumi from "@pulumi/pulumi";
import { isPlain } from "../../../declare/inputs";
import { canonicalJson } from "../../../model/digest";
import type { Child } from "../args";

const NAMES = ["name", "namePrefix"];
const SECURITY_GROUP = [...NAMES, "description", "vpcId"];

type Fields = Partial<Record<Child, string[]>>;

const SHARED: Fields = {
  group: ["initialLifecycleHooks"],
  launchTemplate: NAMES,
  role: [...NAMES, "path"],
  instanceProfile: [...NAMES, "path"],
  key: ["customerMasterKeySpec", "keyUsage", "multiRegion", "customKeyStoreId"],
};

const FIELDS: Record<"servers" | "workers", Fields> = {
  servers: {
    ...SHARED,
    serverSecurityGroup: SECURITY_GROUP,
    clientSecurityGroup: SECURITY_GROUP,
    loadBalancerSecurityGroup: SECURITY_GROUP,
    loadBalancer: [...NAMES, "internal", "loadBalancerType"],
    targetGroup: [...NAMES, "port", "protocol", "targetType", "ipAddressType", "vpcId"],
  },
  workers: { ...SHARED, securityGroup: SECURITY_GROUP },
};

/** For each component and child, the fields that its transform has changed. */
const changes = new WeakMap<pulumi.Resource, Partial<Record<Child, Record<string, unknown>>>>();

export function noteFixedFields(
  component: pulumi.Resource,
  child: Child,
  original: object,
  adjusted: object,
): void {
  const changed = Object.entries(adjusted).filter(([key, value]) => value !== Object(original)[key]);
  changes.set(component, { ...changes.get(component), [child]: Object.fromEntries(changed) });
}

/** An output may depend on the guard, which therefore cannot wait for it. */
function describe(value: unknown): string {
  if (value === undefined) return "unset";
  if (!isPlain(value)) return "an output";
  return typeof value === "string" ? value : canonicalJson(value);
}

/** For `Site.fixed`. It resolves after the component's constructor, when every child has been declared. */
export function fixedFields(
  component: pulumi.Resource,
  role: keyof typeof FIELDS,
): pulumi.Output<Record<string, string>> {
  const argument = role === "workers" ? "transform.workers" : "transform";
  return pulumi.output(undefined).apply((): Record<string, string> => {
    const declared = changes.get(component) ?? {};
    const entries = Object.entries(FIELDS[role]).flatMap(([child, fields]) => {
      const changed = declared[child as Child];
      return changed ? fields.map((key) => [`${argument}.${child}.${key}`, describe(changed[key])]) : [];
    });
    return Object.fromEntries(entries);
  });
}
