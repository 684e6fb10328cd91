/** The resource whose creation and update are the rollout. */
import type { dynamic } from "@pulumi/pulumi";
import { FatalError } from "../errors";
import { describeForecast, forecast } from "../forecast";
import { rollOut } from "../loop";
import type { Observation } from "../observation";
import { readSteadily } from "../session";
import { type Keyring, ROTATE_GOSSIP_KEY } from "./gossip-key";
import { inputsChanged, isKnown, same, userError } from "./props";
import { type ClusterInputs, printer, type Runtime, withSession } from "./runtime";

export interface RolloutInputs extends ClusterInputs {
  revision: string;
  template: unknown;
  keyring?: Keyring;
  pauseAfter?: number;
  stepTimeoutSec: number;
}

/** One server, as last observed. */
export interface ClusterMember {
  name: string;
  /** Its API URL. */
  address: string;
  version: string;
  voter: boolean;
  leader: boolean;
}

export interface RolloutOutputs extends RolloutInputs {
  members: ClusterMember[];
  /** The members that a pause keeps on an earlier template. */
  pending: string[];
}

function membersOf({ members, peers, leader }: Observation): ClusterMember[] {
  return members
    .toSorted((a, b) => a.ordinal - b.ordinal)
    .map(({ name, address, version, report }) => ({
      name,
      address,
      version,
      voter: report !== undefined && peers.some((peer) => peer.member === name && peer.voter),
      leader: name === leader,
    }));
}

/** Leadership moves by itself, and that is no reason for an update. */
function sameMembers(a: ClusterMember[], b: ClusterMember[]): boolean {
  const [left, right] = [a, b].map((members) => members.map((member) => ({ ...member, leader: false })));
  return same(left, right);
}

/** Asking every agent for its keys is slow, so it is done only until a rollout with this keyring has succeeded. */
function rotationOf({ keyring }: RolloutInputs, olds: RolloutInputs | undefined): Keyring | undefined {
  return keyring?.retired?.length && !same(keyring, olds?.keyring) ? keyring : undefined;
}

export function rolloutProvider(runtime: Runtime): dynamic.ResourceProvider<RolloutInputs, RolloutOutputs> {
  async function run(inputs: RolloutInputs, olds?: RolloutInputs): Promise<RolloutOutputs> {
    const [formed, rotating] = [olds !== undefined, rotationOf(inputs, olds)];
    const options = {
      stepTimeoutMs: inputs.stepTimeoutSec * 1000,
      log: printer(inputs),
      checkCaller: runtime.checkEngine,
    };
    const { observation, step } = await withSession(runtime, { ...inputs, formed, rotating }, (session) =>
      rollOut(session, options),
    ).catch((error: Error) => {
      // A server's log may quote its configuration.
      const hide = (text: string, secret: string): string => text.replaceAll(secret, "[secret]");
      throw new Error(
        [
          ...Object.values(inputs.access.secrets),
          ...(inputs.keyring ? [inputs.keyring.key, ...inputs.keyring.retired] : []),
        ].reduce(hide, error.message),
      );
    });
    return { ...inputs, members: membersOf(observation), pending: step.kind === "done" ? step.pending : [] };
  }

  /** Prints the plan, and throws if it ends in a refusal. Gives the members only when there is nothing to do. */
  async function preview(news: RolloutInputs, olds?: RolloutInputs): Promise<ClusterMember[] | undefined> {
    const [formed, rotating] = [olds !== undefined, rotationOf(news, olds)];
    const print = printer(news);
    const { template: _, ...inputs } = news;
    if (!isKnown({ ...inputs, revision: "", keyring: undefined })) {
      const size = isKnown([news.servers, news.version]) ? ` of ${news.servers} on ${news.version}` : "";
      print(
        formed ? "the plan depends on values that are not known yet" : `plan: found a new cluster${size}`,
      );
      return undefined;
    }
    const result = await withSession(runtime, { ...inputs, formed, rotating }, async (session) => {
      const { observation } = await readSteadily(session);
      const outlook = forecast(observation, session.goal);
      const repairs = (await session.fleet.repairs?.()) ?? [];
      // A key that is yet to be made cannot be looked for.
      const foreseen = formed && !isKnown(news.keyring) ? [{ description: ROTATE_GOSSIP_KEY }] : [];
      outlook.steps.unshift(
        ...[...repairs, ...foreseen].map(({ description }) => ({ kind: "configure" as const, description })),
      );
      return { observation, outlook };
    }).catch((error: Error) => {
      if (error instanceof FatalError) throw userError(`${news.label}: ${error.message}`);
      print(`no plan, because the cluster could not be observed: ${error.message}`);
    });
    if (!result) return undefined;
    const { steps } = result.outlook;
    const last = steps.at(-1);
    // A refusal that names a member is about a crash, which the update itself reports with the member's log.
    if (last?.kind === "refuse" && last.member === undefined)
      throw userError(`${news.label}: ${last.reason}`);
    if (steps[0]?.kind === "done") return membersOf(result.observation);
    for (const line of describeForecast(result.outlook)) print(`plan: ${line}`);
    return undefined;
  }

  return {
    async check(olds, news) {
      if (olds.label === undefined) await preview(news);
      return { inputs: news };
    },
    /** A failed update leaves the old inputs in state, so only the live cluster can say that nothing is to do. */
    async diff(_id, olds, news) {
      const members = await preview(news, olds);
      const idle = members !== undefined && sameMembers(members, olds.members);
      return { changes: !idle || inputsChanged<RolloutInputs>(olds, news, ["pauseAfter"]) };
    },
    create: async (inputs) => ({ id: inputs.label, outs: await run(inputs) }),
    update: async (_id, olds, news) => ({ outs: await run(news, olds) }),
    async read(id, props) {
      if (!props) throw userError("a rollout cannot be imported");
      const { observation } = await withSession(runtime, { ...props, formed: true }, readSteadily);
      return { id, props: { ...props, members: membersOf(observation) } };
    },
  };
}
