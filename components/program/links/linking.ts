/** Joins a cluster's links into one, and adds what they bring to its servers' files. */
import * as pulumi from "@pulumi/pulumi";
import type { ServerFiles } from "../../declare/platform";
import { digest, json } from "../../model/digest";
import type { Files } from "../../model/files";
import type { Placement } from "../../model/profile";
import type { ClusterFacts } from "../connection";
import type { Attachment, Link, LinkContext, Linkers } from "./link";

export interface Attached extends Required<Pick<Attachment, "nodes" | "finish" | "wiring">> {
  /** `salt` is a secret that never changes. */
  extend(serverFiles: ServerFiles, salt: pulumi.Output<string>): ServerFiles;
}

export interface Linking extends Pick<Link, "credentials" | "primaryRotating" | "companionNetwork"> {
  /** They resolve only if every link is sound. */
  facts: pulumi.Output<ClusterFacts>;
  attach(...args: Parameters<Link["attach"]>): Attached;
}

/** Makes a link for each of `linkers` that is among the cluster's arguments. */
export function linkCluster(linkers: Linkers, args: object, context: LinkContext): Linking {
  const links = Object.entries(linkers).flatMap(([argument, link]) => {
    const given: unknown = Object(args)[argument];
    return given ? [link(given, context)] : [];
  });
  return {
    facts: pulumi
      .all([context.facts, pulumi.all(links.map((link) => link.facts))])
      .apply(([own, added]): ClusterFacts => Object.assign({}, own, ...added)),
    credentials: links.find((link) => link.credentials)?.credentials,
    primaryRotating: links.find((link) => link.primaryRotating)?.primaryRotating,
    companionNetwork: links.find((link) => link.companionNetwork)?.companionNetwork,
    attach(...given) {
      const all = links.map((link) => link.attach(...given));
      return {
        nodes: Object.assign({}, ...all.map(({ nodes }) => nodes)),
        wiring: Object.assign({}, ...all.map(({ wiring }) => wiring)),
        finish: (servers) => Object.assign({}, ...all.map((each) => each.finish?.(servers))),
        extend: (serverFiles, salt) => all.reduce((sum, each) => extend(sum, each, salt), serverFiles),
      };
    },
  };
}

function merge(first: pulumi.Output<Files>, second: pulumi.Output<Files>): pulumi.Output<Files> {
  return pulumi.all([first, second]).apply(([own, added]) => ({ ...own, ...added }));
}

function extend(
  serverFiles: ServerFiles,
  { files, secretFiles, join, place, companion, restart }: Attachment,
  salt: pulumi.Output<string>,
): ServerFiles {
  const parts = [serverFiles.fingerprint, files, secretFiles, join, companion?.fingerprint, restart];
  return {
    ...serverFiles,
    files: merge(serverFiles.files, files),
    secretFiles: pulumi.secret(merge(serverFiles.secretFiles, secretFiles)),
    fingerprint: pulumi.unsecret(pulumi.all([parts, salt]).apply(digest)),
    place: pulumi
      .all([serverFiles.place, join, place])
      .apply(([own, further = [], added]) => (placement: Placement) => {
        const text = own({ ...placement, join: [...placement.join, ...further] });
        return added ? json({ ...JSON.parse(text), ...added(placement) }) : text;
      }),
    companion: companion ?? serverFiles.companion,
  };
}
