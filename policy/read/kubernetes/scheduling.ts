/** Reads where a pod may be scheduled. */
import { dig, entries, type Fact, items, scalar } from "../../model/fact";
import type { Group } from "../../model/subjects";

const ZONE_LABEL = /^(topology|failure-domain\.beta)\.kubernetes\.io\/zone$/;
const SPOT_LABEL = /capacity-?type|lifecycle|scalesetpriority|gke-provisioning/i;
const SPOT_SWITCH = /^cloud\.google\.com\/gke-(spot|preemptible)$/;

/** The labels that every node for the pod must have, each with the values that will do. */
function required(selector: Fact, affinity: Fact): { key: string; fact: Fact; values: string[] }[] {
  const terms = items(
    dig(affinity.value, "nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms"),
  ).map((term) =>
    items(dig(term, "matchExpressions")).filter((expression) => dig(expression, "operator") === "In"),
  );
  // Any one term will do, so only a label that all of them ask for confines the pod.
  const common = (terms[0] ?? []).flatMap((first) => {
    const key = scalar(dig(first, "key"));
    const same = terms.map((term) => term.find((expression) => dig(expression, "key") === key));
    return same.every(Boolean)
      ? [{ key, fact: affinity, values: same.flatMap((one) => items(dig(one, "values")).map(scalar)) }]
      : [];
  });
  return [
    ...entries(selector.value).map(([key, value]) => ({ key, fact: selector, values: [scalar(value)] })),
    ...common,
  ];
}

export function placement(selector: Fact, affinity: Fact): Pick<Group, "spot" | "zones"> {
  const labels = required(selector, affinity);
  const zone = labels.find(({ key }) => ZONE_LABEL.test(key));
  const spot = labels.filter(({ key, values }) =>
    values.some((value) =>
      SPOT_SWITCH.test(key)
        ? value === "true"
        : SPOT_LABEL.test(key) && /^(ec2)?spot$|^preemptible$/i.test(value),
    ),
  );
  return { spot: spot.map(({ fact }) => fact), zones: zone && { ...zone.fact, value: zone.values } };
}
