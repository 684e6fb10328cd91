/** Adds what a cluster's links bring to its blueprint. */
import * as pulumi from "@pulumi/pulumi";
import { digest, json } from "../quorum/digest";
import type { Blueprint, Files, Placement } from "../quorum/platform";
import type { Attachment } from "./link";

function merge(first: pulumi.Output<Files>, second: pulumi.Output<Files>): pulumi.Output<Files> {
  return pulumi.all([first, second]).apply(([own, added]) => ({ ...own, ...added }));
}

function attach(blueprint: Blueprint, { files, secretFiles, join, place, companion }: Attachment): Blueprint {
  const parts = [blueprint.fingerprint, files, secretFiles, join, companion?.fingerprint];
  return {
    ...blueprint,
    files: merge(blueprint.files, files),
    secretFiles: pulumi.secret(merge(blueprint.secretFiles, secretFiles)),
    fingerprint: pulumi.unsecret(pulumi.all([parts, blueprint.secrets.recoveryToken]).apply(digest)),
    place: pulumi
      .all([blueprint.place, join, place])
      .apply(([own, further = [], added]) => (placement: Placement) => {
        const text = own({ ...placement, join: [...placement.join, ...further] });
        return added ? json({ ...JSON.parse(text), ...added(placement) }) : text;
      }),
    companion: companion ?? blueprint.companion,
  };
}

export function attachAll(blueprint: Blueprint, attachments: Attachment[]): Blueprint {
  return attachments.reduce(attach, blueprint);
}
