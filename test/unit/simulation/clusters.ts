/** The two cluster models, each on the rig. */
import type { Goal } from "../../../components/model/goal";
import type { Replacement } from "../../../components/model/machine";
import { raft } from "../../../components/planner/consensus/raft";
import { votingConfiguration } from "../../../components/planner/consensus/voting-configuration";
import { nomadVersions } from "../../../components/systems/nomad/versions";
import { opensearchVersions } from "../../../components/systems/search/versions";
import { generator } from "./histories";
import { Model, VERSIONS } from "./raft";
import { Rig } from "./rig";
import { SearchModel } from "./search";

const SYSTEMS = {
  raft: { Model, rules: { versions: nomadVersions, consensus: raft } },
  search: {
    Model: SearchModel,
    rules: {
      versions: opensearchVersions,
      consensus: votingConfiguration,
    },
  },
};

export type System = keyof typeof SYSTEMS;

export const CASES = (["raft", "search"] as const).flatMap((system) =>
  (["in-place", "ordered", "surge"] as const).map((kind) => [system, kind] as const),
);

export function simulate(system: System, replacement: Replacement, seed: number) {
  const model = new SYSTEMS[system].Model(replacement, generator(seed));
  const goal = ({
    config = "a",
    version = VERSIONS[1],
    ...more
  }: Partial<Goal> & { config?: string } = {}): Goal => ({
    ...SYSTEMS[system].rules,
    replacement,
    checksPrograms: true,
    formed: true,
    servers: 3,
    version,
    revision: `${config}@${version}`,
    ...more,
  });
  return { model, rig: new Rig(model), goal };
}

/** A healthy cluster, and a rig that remembers nothing of its founding. */
export async function founded(system: System = "raft", replacement: Replacement = "in-place", servers = 3) {
  const { model, rig, goal } = simulate(system, replacement, 2026);
  const end = await rig.up(goal({ servers, formed: false }));
  if (end instanceof Error) throw end;
  return { model, goal, rig: Object.assign(new Rig(model), { goal: goal({ servers }) }) };
}

/** What a resource needs to reach the rig. */
export function runtimeOf(rig: Rig) {
  return {
    servers: async () => rig.backend,
    driver: async () => ({ ...rig.driver, snapshotTool: {} }),
  };
}

/** A rollout's stored inputs for this goal. */
export function inputsOf({ version, servers, revision, trust }: Goal) {
  const secrets = {
    access: { secrets: { token: "admin-token", recoveryToken: "" } },
    keyring: { key: "gossip-key" },
  };
  const place = { label: "servers", system: "", platform: "", location: { id: "1" }, settings: {} };
  return { ...place, ...secrets, version, servers, revision, trust, stepTimeoutSec: 300 };
}
