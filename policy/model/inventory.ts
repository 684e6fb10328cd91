/** Finds the resources that one resource refers to, in time that does not grow with the stack. */
import { dirname, resolve, sep } from "node:path";
import { dig, entries, isUnknown, items, scalar } from "./fact";
import { kubernetesKind, type Resource } from "./resource";

export const WORKLOADS = ["StatefulSet", "Deployment", "DaemonSet", "ReplicaSet", "Pod"];

export function append<Key, Item>(map: Map<Key, Item[]>, key: Key, item: Item): void {
  const list = map.get(key);
  if (list) list.push(item);
  else map.set(key, [item]);
}

export class Inventory {
  /** The objects that something has asked for by name. */
  readonly used = new Set<Resource>();
  /** How many lookups have found less than they asked for. */
  misses = 0;
  private readonly byId = new Map<string, Resource>();
  private readonly byKey = new Map<string, Resource[]>();
  /** Each set of label names that some selector asks for. */
  private readonly selectorShapes = new Map<string, string[]>();
  /** The workloads that have looked for an object, by its name or by each of their own labels. */
  private readonly seekers = new Map<string, Set<Resource>>();
  private readonly filesWithWorkloads = new Set<string | undefined>();
  /** Each workload's directory and name. */
  private readonly placed = new Set<string>();

  /** `complete` is false while more resources may arrive, so that a missing one proves nothing. */
  constructor(readonly complete: boolean) {}

  add(resource: Resource): void {
    this.byId.set(resource.id, resource);
    const kind = kubernetesKind(resource);
    if (!kind) {
      for (const name of [resource.physicalId, resource.props.name]) {
        if (name && !isUnknown(name)) append(this.byKey, key(resource.type, name), resource);
      }
      return;
    }
    if (WORKLOADS.includes(kind)) {
      this.filesWithWorkloads.add(resource.file);
      if (resource.file) this.placed.add(key(directoryOf(resource), resource.name));
    }
    const namespace = namespaceOf(resource);
    append(this.byKey, key(kind, namespace, dig(resource.props, "metadata.name")), resource);
    const selector = dig(resource.props, "spec.selector");
    if (selector === undefined || (kind !== "Service" && kind !== "PodDisruptionBudget")) return;
    const labels = kind === "Service" ? selector : dig(selector, "matchLabels");
    const names = entries(labels).map(([name]) => name);
    if (isUnknown(labels) || (kind === "Service" && names.length === 0)) return;
    this.selectorShapes.set(key(...names.sort()), names);
    append(this.byKey, key(kind, namespace, pick(labels, names)), resource);
  }

  /** The Kubernetes object with this name, in the namespace of `from`. */
  named(from: Resource, kind: string, name: unknown): Resource | undefined {
    const found = this.find(from, kind, name);
    if (found) this.used.add(found);
    return found;
  }

  /** The same, for one that may turn out to have nothing to do with an agent. */
  find(from: Resource, kind: string, name: unknown): Resource | undefined {
    const [found, rival] = isUnknown(name)
      ? this.dependenciesOf(from).filter((other) => kubernetesKind(other) === kind)
      : this.visible(from, kind, name).slice(-1);
    if (!found) this.seek(from, key(kind, name));
    return !found || rival ? void this.misses++ : found;
  }

  /** The Services or disruption budgets that select pods with these labels. */
  selecting(from: Resource, kind: string, labels: unknown): Resource[] {
    this.seek(from, key(kind));
    for (const [name, value] of entries(labels)) this.seek(from, key(kind, name, scalar(value)));
    return [...this.selectorShapes.values()]
      .flatMap((names) => this.visible(from, kind, pick(labels, names)))
      .filter((other) =>
        items(dig(other.props, "spec.selector.matchExpressions")).every((term) => matches(term, labels)),
      );
  }

  /** The cloud resources of one type that these IDs or names mean. An unknown ID is told by its origin. */
  referenced(from: Resource, type: string, references: unknown[]): Resource[] {
    const found = references.flatMap((name) => this.byKey.get(key(type, name)) ?? []);
    if (found.length >= references.length) return [...new Set(found)];
    this.misses++;
    return [...new Set([...found, ...this.dependenciesOf(from).filter((other) => other.type === type)])];
  }

  /** The workloads that have been read already, and that this object may belong to. */
  affectedBy(resource: Resource): Resource[] {
    const kind = kubernetesKind(resource);
    const seeking = (...parts: unknown[]): Resource[] => [...(this.seekers.get(key(kind, ...parts)) ?? [])];
    const selector = dig(resource.props, "spec.selector");
    const labels = entries(kind === "Service" ? selector : dig(selector, "matchLabels"));
    // Every label must match, so the rarest of them narrows the search most.
    const count = ([name, value]: [string, unknown]): number =>
      this.seekers.get(key(kind, name, scalar(value)))?.size ?? 0;
    const [rarest] = labels.sort((a, b) => count(a) - count(b));
    const selected = rarest ? seeking(rarest[0], scalar(rarest[1])) : selector ? seeking() : [];
    const namespace = namespaceOf(resource) || "default";
    return [...new Set([...seeking(dig(resource.props, "metadata.name")), ...selected])].filter(
      (workload) => (namespaceOf(workload) || "default") === namespace,
    );
  }

  private seek(from: Resource, wanted: string): void {
    if (!this.complete) this.seekers.set(wanted, (this.seekers.get(wanted) ?? new Set<Resource>()).add(from));
  }

  private dependenciesOf(from: Resource): Resource[] {
    return (from.dependencies ?? []).flatMap((id) => this.byId.get(id) ?? []);
  }

  /** Another file's objects count only if it has no workload of its own: it may be another environment. */
  private visible(from: Resource, kind: string, name: unknown): Resource[] {
    const namespace = namespaceOf(from);
    const all = [namespace, namespace ? "" : "default"].flatMap(
      (candidate) => this.byKey.get(key(kind, candidate, name)) ?? [],
    );
    const near = all.filter((other) => other.file === from.file);
    if (near.length > 0) return near;
    return this.nearest(
      from,
      all.filter((other) => !this.filesWithWorkloads.has(other.file)),
    );
  }

  /** A directory with its own copy of the workload is another environment, and so is one further off than another. */
  private nearest(from: Resource, others: Resource[]): Resource[] {
    const home = directoryOf(from);
    const beside = others.filter((other) => directoryOf(other) === home);
    if (beside.length > 0) return beside;
    const free = others.filter((other) => !this.placed.has(key(directoryOf(other), from.name)));
    for (let above = home; free.length > 0 && above !== dirname(above); above = dirname(above)) {
      const within = free.filter((other) => (directoryOf(other) + sep).startsWith(above + sep));
      if (within.length > 0) return within;
    }
    return free;
  }
}

const directories = new WeakMap<Resource, string>();

function directoryOf(resource: Resource): string {
  const directory = directories.get(resource) ?? resolve(dirname(resource.file ?? ""));
  directories.set(resource, directory);
  return directory;
}

export function namespaceOf(resource: Resource): string {
  return scalar(dig(resource.props, "metadata.namespace"));
}

function key(...parts: unknown[]): string {
  return JSON.stringify(parts);
}

function pick(labels: unknown, names: string[]): unknown[] {
  const values = new Map(entries(labels));
  return names.map((name) => [name, values.has(name) ? scalar(values.get(name)) : null]);
}

function matches(term: unknown, labels: unknown): boolean {
  const value = new Map(entries(labels)).get(scalar(dig(term, "key")));
  const listed = items(dig(term, "values")).includes(value);
  const operator = dig(term, "operator");
  if (operator === "In" || operator === "NotIn") return listed === (operator === "In");
  return (value !== undefined) === (operator === "Exists");
}
