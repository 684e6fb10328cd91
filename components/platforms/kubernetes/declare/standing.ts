/**
 * What the live StatefulSet has of the fields that Pulumi leaves alone. A refresh against another Kubernetes cluster
 * fails, but drops the set from the state first. The next update then writes it whole, and must stop no server.
 */
import * as pulumi from "@pulumi/pulumi";
import { refuseLate } from "../../../declare/refusals";
import { messageOf } from "../../../model/errors";
import { DATA_CLAIM, type Place } from "../layout";
import { placeOf } from "./provider";
import type { ClusterScope } from "./scope";

export interface Standing {
  replicas: number;
  /** Those of the claim template. */
  resources: { requests: Record<string, string> };
}

async function lookUp(place: Place): Promise<Standing | undefined> {
  const { Api } = await import("../runtime/api.js");
  const { spec } = (await (await Api.connect(place)).get("StatefulSet", place.name)) ?? {};
  const claim = spec?.volumeClaimTemplates?.find(({ metadata }) => metadata?.name === DATA_CLAIM);
  return (
    spec && { replicas: spec.replicas ?? 0, resources: { requests: { ...claim?.spec?.resources?.requests } } }
  );
}

/** A preview writes nothing, and under mocks there is nothing to ask. */
export function standing(scope: ClusterScope): pulumi.Output<Standing | undefined> {
  if (pulumi.runtime.isDryRun() || !pulumi.runtime.getEngine()) return pulumi.output(undefined);
  const found = pulumi.output(placeOf(scope)).apply((place) =>
    lookUp(place).catch(async (error) => {
      await refuseLate([`could not look at the cluster: ${messageOf(error)}`], scope.cluster.parent);
      return undefined;
    }),
  );
  return pulumi.unsecret(found);
}
