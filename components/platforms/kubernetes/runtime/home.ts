/**
 * Tells one Kubernetes cluster from another, with no right beyond a namespace. Each namespace has a copy of the
 * cluster's CA. The copy outlasts a rotation of the CA, and the CA outlasts the namespace.
 */
import { digest } from "../../../model/digest";
import { ElsewhereError } from "../../../model/errors";
import type { Place } from "../layout";

export const ROOT_CA = "kube-root-ca.crt";

export interface RootCa {
  metadata?: { uid?: string };
  data?: Record<string, string>;
}

function markOf(copy: RootCa | undefined): string[] {
  return copy ? [copy.metadata?.uid ?? "", digest(copy.data?.["ca.crt"] ?? "")] : [];
}

/** Gives `Backend.home`, which is empty while the namespace is missing. `read` gives a namespace's copy. */
export async function findHome(
  { home, namespace, name }: Place,
  where: string,
  read: (namespace: string) => Promise<RootCa | undefined>,
): Promise<string> {
  const own = markOf(await read(namespace));
  const seen = !home || own.length > 0 ? own : markOf(await read("default"));
  if (!home || seen.some((part) => home.split(" ").includes(part))) return own.join(" ");
  throw new ElsewhereError(
    `${where} is another Kubernetes cluster than the one in which ${namespace}/${name} was made; correct kubeconfig ` +
      'and context or, if that one is gone, see "Another Kubernetes cluster" in docs/kubernetes.md',
  );
}
