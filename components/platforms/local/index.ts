/** The `local` platform: servers as processes on loopback. It needs no account and no root. */
import { join, resolve } from "node:path";
import * as pulumi from "@pulumi/pulumi";
import * as z from "zod";
import { digest } from "../../quorum/digest";
import {
  type Blueprint,
  type ClusterContext,
  joinPort,
  type Platform,
  type Servers,
  type SystemProfile,
} from "../../quorum/platform";
import { applyTransform, type Transform } from "../../quorum/transform";
import { readArguments, refuse, refuseLate, wholeNumber } from "../../rules/inputs";
import { MAX_SERVERS } from "../../rules/servers";
import {
  HOME_MARKER,
  HOST,
  type Location,
  memberHome,
  memberName,
  memberPorts,
  memberUrl,
  PORTS_PER_SYSTEM,
} from "./layout";

/** What is added to each server process. */
export interface LocalProcessArgs {
  /** Further command-line flags. */
  args: pulumi.Input<pulumi.Input<string>[]>;
  /** Environment variables. A server inherits only PATH and HOME. */
  env: pulumi.Input<Record<string, pulumi.Input<string>>>;
}

export interface LocalArgs {
  /**
   * Where each cluster gets a folder for its data, configuration and logs. Fixed once a cluster exists.
   * @default ".quorum", in the working directory
   */
  directory?: pulumi.Input<string>;
  /**
   * The first port. Consul takes the hundred from here, Nomad the next, and search the third. Fixed once a cluster exists.
   * @default 17000
   */
  basePort?: pulumi.Input<number | string>;
  /**
   * Adjusts the server processes. A change restarts them one at a time.
   * @example { process: { env: { GOMAXPROCS: "1" } } }
   */
  transform?: { process?: Transform<LocalProcessArgs> };
}

const shape = {
  directory: z.string().min(1, "is empty; name a folder, or remove it").default(".quorum"),
  basePort: wholeNumber(1024, 65_000).default(17_000),
};

const processShape = { args: z.array(z.string()), env: z.record(z.string(), z.string()) };

export function local({ transform, ...args }: LocalArgs = {}): Platform {
  const { values, problems } = readArguments(shape, args, undefined);
  const hosted = new Map<number, string>();
  return {
    kind: "local",
    disposable: true,

    async installedVersion({ name, distribution }) {
      const { programOnPath } = await import("./programs.js");
      const found = await programOnPath(name, distribution).catch((error: Error) => error);
      if (found && "version" in found) return found.version;
      const cause = found?.message ?? `${name} is not on PATH; name a release, which is then installed`;
      refuseLate([`version is missing, and ${cause}`], undefined);
      return "";
    },

    locate(cluster) {
      const { system, label, tls, id, parent } = cluster;
      const rival = hosted.get(system.slot);
      const clash = `platform already hosts the ${system.name} cluster "${rival}" on the same ports; give this one its own local({ basePort })`;
      const unknown = Object.keys(transform ?? {}).filter((key) => key !== "process");
      refuse(
        [
          ...problems,
          ...(rival === undefined ? [] : [clash]),
          ...unknown.map((key) => `transform.${key} is not known; use transform.process`),
        ],
        parent,
      );
      hosted.set(system.slot, cluster.name);

      const directory = values.directory.apply((path) => resolve(path));
      const location = {
        id,
        directory,
        label,
        tls,
        program: system.name,
        args: system.args([`${HOME_MARKER}/config`]),
        wrapper: system.wrapper?.([`${HOME_MARKER}/config`], `${HOME_MARKER}/config`),
        distribution: system.distribution,
        unprivileged: system.unprivileged && true,
        stateDir: system.stateDir,
        basePort: values.basePort,
        firstPort: values.basePort.apply((port) => port + system.slot * PORTS_PER_SYSTEM),
        ports: system.ports(tls).map(({ name, udp }) => ({ name, udp })),
      };
      return {
        location,
        fixed: { directory, basePort: values.basePort.apply(String) },
        declare: (draw) => describeServers(cluster, pulumi.output(location), draw([]), transform?.process),
      };
    },
  };
}

/** Here the template is only data: nothing reaches a member's folder until the rollout launches that member. */
function describeServers(
  { name, system, deleteData, parent }: ClusterContext,
  location: pulumi.Output<Location>,
  blueprint: Blueprint,
  transform: Transform<LocalProcessArgs> | undefined,
): Servers {
  const [process] = applyTransform<LocalProcessArgs>(transform, name, { args: [], env: {} }, {});
  const { values, known, problems } = readArguments(processShape, process, parent);
  refuse(
    [...problems.map((problem) => `transform.process.${problem}`), ...flagProblems(system, known.args ?? [])],
    parent,
  );
  const extraArgs = values.args.apply((flags) => {
    refuseLate(flagProblems(system, flags), parent);
    return flags;
  });

  const ordinals = Array.from({ length: MAX_SERVERS }, (_, ordinal) => ordinal);
  const seedsOf = (resolved: Location): string[] =>
    ordinals.map((ordinal) => `${HOST}:${memberPorts(resolved, ordinal)[joinPort(resolved.ports)]}`);
  const placements = location.apply((resolved) =>
    blueprint.place.apply((place) =>
      ordinals.map((ordinal) =>
        place({
          name: memberName(resolved, ordinal),
          bindAddress: HOST,
          advertiseAddress: HOST,
          ports: memberPorts(resolved, ordinal),
          join: seedsOf(resolved),
          dataDir: join(memberHome(resolved, ordinal), "data"),
          secretsDir: join(memberHome(resolved, ordinal), "config"),
        }),
      ),
    ),
  );
  const { version, files, secretFiles, fingerprint } = blueprint;
  const revision = pulumi.unsecret(pulumi.all([fingerprint, extraArgs, values.env]).apply(digest));
  const env = values.env.apply((own) => ({ ...system.env, ...own }));
  return {
    template: { revision, version, files, secretFiles, placements, extraArgs, env, deleteData },
    revision,
    // The first member is the last to go in any resize.
    address: location.apply((resolved) => memberUrl(resolved, 0)),
    seeds: location.apply(seedsOf),
    nodes: {},
  };
}

function flagProblems({ ownedFlags }: SystemProfile, flags: string[]): string[] {
  return flags
    .map((flag) => /^--?([^=]+)/.exec(flag)?.[1] ?? "")
    .filter((flag) => ownedFlags.includes(flag))
    .map(
      (flag) =>
        `transform.process.args has -${flag}, which the component owns; remove it and use the cluster's arguments`,
    );
}
