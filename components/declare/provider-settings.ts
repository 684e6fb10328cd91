/** The settings of the provider that the user gave a component or its parent, or else those of the stack. */
import * as pulumi from "@pulumi/pulumi";

export interface ProviderSettings {
  /** Never a secret. A setting that is no text comes as JSON. */
  read(key: string): pulumi.Output<string | undefined>;
  /** Whether they are a provider's. */
  explicit: boolean;
}

/**
 * The engine is asked for the provider's state. In a preview its own outputs do not tell a setting that is unset
 * from one that is not known yet.
 */
function stateOf(provider: pulumi.ProviderResource): (key: string) => pulumi.Output<unknown> {
  let reply: Promise<{ state?: Record<string, unknown> }> | undefined;
  return (key) =>
    provider.urn.apply(async (urn) => {
      const { state } = await (reply ??= pulumi.runtime.invoke("pulumi:pulumi:getResource", { urn }));
      return state?.[key];
    });
}

/** `name` is the provider's package, such as `aws`. */
export function providerSettings(component: pulumi.Resource | undefined, name: string): ProviderSettings {
  const provider = component?.getProvider(`${name}:index:Resource`);
  const config = new pulumi.Config(name);
  const find = provider ? stateOf(provider) : (key: string): unknown => config.getSecret(key);
  return {
    explicit: provider !== undefined,
    read: (key) =>
      pulumi.unsecret(pulumi.output(find(key) as object)).apply((value: unknown) => {
        if (value === undefined || value === null || value === "") return undefined;
        return typeof value === "string" ? value : JSON.stringify(value);
      }),
  };
}

/** Makes `work` run once for each component. */
export function oncePerComponent<Result>(
  work: (component: pulumi.Resource | undefined) => Result,
): (component: pulumi.Resource | undefined) => Result {
  const known = new WeakMap<pulumi.Resource, Result>();
  return (component) => {
    const result = (component && known.get(component)) ?? work(component);
    if (component) known.set(component, result);
    return result;
  };
}
