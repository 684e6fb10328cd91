/** A chart's values, as Helm lays several sets of them over each other. */
import { isObject } from "../../../components/model/agent-config";
import { asFlag, dig, type Fact, ifKnown, scalar, UNKNOWN } from "../../model/fact";
import type { Resource } from "../../model/resource";
import { orUnparsed } from "../text";
import { readYaml } from "../yaml";

export class Values {
  /** Switches given as the text "false", which a template takes for true. */
  readonly misquoted = new Set<string>();

  /** `subchart` is the name under which a parent chart holds them. */
  constructor(
    readonly owner: Resource,
    private readonly layers: unknown[],
    private readonly owners: Resource[] = [],
    private readonly subchart?: string,
  ) {}

  /** Maps merge, `null` removes a key, and any other value replaces the earlier one. */
  get(name: string, fallback?: unknown): Fact {
    let found: Fact | undefined;
    for (const path of this.pathsOf(name)) {
      this.layers.forEach((layer, index) => {
        const value = dig(layer, path);
        const owner = this.owners[index] ?? this.owner;
        if (value !== undefined)
          found = { owner, name: path, value: merge(found?.value, value), absent: false };
        else if (removes(layer, path)) found = undefined;
      });
    }
    return found ?? { owner: this.owner, name: String(this.pathsOf(name)[0]), value: fallback, absent: true };
  }

  /** A parent's globals outrank those given to its subchart. */
  private pathsOf(name: string): string[] {
    if (!this.subchart) return [name];
    return [`${this.subchart}.${name}`, ...(name.startsWith("global.") ? [name] : [])];
  }

  flag(name: string, fallback: boolean): Fact {
    const fact = this.get(name, fallback);
    if (scalar(fact.value).toLowerCase() === "false" && fact.value !== false) this.misquoted.add(name);
    return fact;
  }

  /** A component's `enabled`, where `-` defers to `global.enabled`. */
  enabled(name: string, fallback: boolean | "-"): Fact {
    const fact = this.get(name, fallback);
    return fact.value === "-" ? this.flag("global.enabled", true) : this.flag(name, fallback === true);
  }

  /** A value that the chart takes as YAML text, which may hold template actions. */
  parsed(name: string): Fact {
    const fact = this.get(name);
    if (typeof fact.value !== "string") return fact;
    const text = fact.value.replace(/\{\{.*?\}\}/g, UNKNOWN);
    return {
      ...fact,
      value: orUnparsed(
        () => readYaml(text),
        () => UNKNOWN,
      ),
    };
  }
}

function merge(earlier: unknown, later: unknown): unknown {
  if (!isObject(earlier) || !isObject(later)) return later;
  const merged = new Map(Object.entries(earlier));
  for (const [key, value] of Object.entries(later)) {
    if (value === null) merged.delete(key);
    else merged.set(key, merge(merged.get(key), value));
  }
  return Object.fromEntries(merged);
}

function removes(layer: unknown, path: string): boolean {
  let value = layer;
  for (const key of path.split(".")) {
    if (!isObject(value) || !Object.hasOwn(value, key)) return false;
    value = value[key];
    if (value === null) return true;
  }
  return false;
}

/** Whether the values state any of these. One that an unknown value may hide is not stated. */
export function hasAny(values: unknown, paths: string[]): boolean {
  const stated = (value: unknown, key: string): unknown =>
    isObject(value) && Object.hasOwn(value, key) ? (value[key] ?? undefined) : undefined;
  return paths.some((path) => path.split(".").reduce(stated, values) !== undefined);
}

/** True or false, or `undefined` where the value is unknown. */
export const truth = (fact: Fact): boolean | undefined => ifKnown(() => asFlag(fact));
