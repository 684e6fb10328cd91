/** Reads a container's variables and arguments, and the ConfigMaps and Secrets that they come from. */
import { dig, entries, isUnknown, items, scalar, UNKNOWN } from "../../model/fact";
import type { Inventory } from "../../model/inventory";
import type { Resource } from "../../model/resource";
import { type Variables } from "../machine";
import { MAX_INPUT_BYTES, tooLarge } from "../text";

export interface Pod {
  resource: Resource;
  spec: unknown;
  inventory: Inventory;
}

export function words(container: unknown, key: string): string[] {
  return items(dig(container, key)).map(scalar);
}

/** Fills in `$(NAME)`. As in Kubernetes, `$$` is a dollar sign and a name that is not defined stays as it is. */
export function expandReferences(text: string, env: Variables): string {
  let length = text.length;
  return text.replace(/\$\$|\$\(([\w.-]+)\)/g, (reference, name?: string) => {
    if (!name) return "$";
    const value = env.values.get(name) ?? (env.hidden && /^[A-Z]/.test(name) ? UNKNOWN : reference);
    if ((length += value.length) > MAX_INPUT_BYTES) throw tooLarge();
    return value;
  });
}

export interface Contents {
  label: string;
  holder?: Resource;
  /** Missing where the object, or its data, is not known. */
  data?: Map<string, string>;
}

export function contents(pod: Pod, kind: "ConfigMap" | "Secret", name: unknown): Contents {
  const holder = pod.inventory.named(pod.resource, kind, name);
  return holder
    ? contentsOf(holder, kind)
    : { label: isUnknown(name) ? `a ${kind}` : `${kind} ${scalar(name)}` };
}

export function contentsOf(holder: Resource, kind: "ConfigMap" | "Secret"): Contents {
  const label = `${kind} ${holder.name.replace(/^\w+\//, "")}`;
  const [plain, encoded] = (kind === "Secret" ? ["stringData", "data"] : ["data", "binaryData"]).map((key) =>
    dig(holder.props, key),
  );
  if (isUnknown(plain) || isUnknown(encoded)) return { label, holder };
  const decode = (text: string): string =>
    isUnknown(text) ? UNKNOWN : Buffer.from(text, "base64").toString();
  const data = new Map([
    ...entries(encoded).map(([key, value]): [string, string] => [key, decode(scalar(value))]),
    ...entries(plain).map(([key, value]): [string, string] => [key, scalar(value).replaceAll("\r\n", "\n")]),
  ]);
  return { label, holder, data };
}

export function environment(pod: Pod, container: unknown): Variables {
  const env: Variables = { values: new Map([["HOSTNAME", POD_NAME]]) };
  for (const from of items(dig(container, "envFrom"))) {
    const secret = dig(from, "secretRef.name");
    const { label, data } = secret
      ? contents(pod, "Secret", secret)
      : contents(pod, "ConfigMap", dig(from, "configMapRef.name"));
    if (!data) env.hidden = `the variables in ${label} are not shown`;
    for (const [key, value] of data ?? []) env.values.set(scalar(dig(from, "prefix")) + key, value);
  }
  for (const variable of items(dig(container, "env"))) {
    const name = scalar(dig(variable, "name"));
    const from = dig(variable, "valueFrom");
    if (isUnknown(name)) env.hidden = "the container's environment is not known yet";
    else
      env.values.set(
        name,
        from ? referenced(pod, from) : expandReferences(scalar(dig(variable, "value")), env),
      );
  }
  return env;
}

/** A pod's own name, as far as the template tells it. */
export const POD_NAME = `pod-${UNKNOWN}`;

function referenced(pod: Pod, from: unknown): string {
  if (dig(from, "fieldRef.fieldPath") === "metadata.name") return POD_NAME;
  const secret = dig(from, "secretKeyRef");
  const reference = secret ?? dig(from, "configMapKeyRef");
  if (!reference) return UNKNOWN;
  const { data } = contents(pod, secret ? "Secret" : "ConfigMap", dig(reference, "name"));
  return data?.get(scalar(dig(reference, "key"))) ?? UNKNOWN;
}
