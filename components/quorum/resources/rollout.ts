/** The resource whose creation and update are the rollout. */
import type { dynamic } from "@pulumi/pulumi";
import { FatalError } from "../errors";
import { describeForecast, forecast } from "../forecast";
import { rollOut } from "../loop";
import type { Observation } from "../observation";
import { redact, secretsOf } from "../secrets";
import { readSteadily } from "../session";
import { type Keyring, ROTATE_GOSSIP_KEY } from "./keyring";
import { inputsChanged, isKnown, same, userError } from "./props";
import {
  type ClusterInputs,
  loopOptions,
  printer,
  type Runtime,
  type SessionInputs,
  withSession,
} from "./runtime";

export interface RolloutInputs extends ClusterInputs, Pick<SessionInputs, "snapshots" | "trust"> {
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

/** The inputs, with what follows from those of the last rollout that succeeded. */
function since(news: Omit<RolloutInputs, "template">, olds: RolloutInputs | undefined): SessionInputs {
  const { keyring, access, recover } = news;
  return {
    ...news,
    formed: olds !== undefined,
    // Asking every agent for its keys is slow, so it is done only until a rollout with this keyring has succeeded.
    rotating: keyring?.retired?.length && !same(keyring, olds?.keyring) ? keyring : undefined,
    newToken: olds !== undefined && olds.access.secrets.token !== access.secrets.token,
    // The record remembers it too, but may be lost. And a program that is copied to a new stack recovers nothing.
    recover: olds && olds.recover?.id !== recover?.id ? recover : undefined,
  };
}

/** A change that would do nothing, although the user expects much of it. */
function withoutEffect({ fromSnapshot, recover }: RolloutInputs, olds: RolloutInputs): string | undefined {
  if (!isKnown([fromSnapshot, recover])) return undefined;
  if (fromSnapshot !== undefined && fromSnapshot !== olds.fromSnapshot)
    return 'fromSnapshot is new, but it applies only when a cluster is created; remove it, or use recover with from: "snapshot"';
  return recover && recover.id === olds.recover?.id && !same(recover, olds.recover)
    ? `recover has changed, but the id ${JSON.stringify(recover.id)} has run; give it a new id, or remove it`
    : undefined;
}

export function rolloutProvider(runtime: Runtime): dynamic.ResourceProvider<RolloutInputs, RolloutOutputs> {
  async function run(inputs: RolloutInputs, olds?: RolloutInputs): Promise<RolloutOutputs> {
    const { observation, step } = await withSession(runtime, since(inputs, olds), (session) =>
      rollOut(session, loopOptions(runtime, inputs)),
    ).catch((error: Error) => {
      // A server's log may quote its configuration.
      const { key = "", retired = [] } = inputs.keyring ?? {};
      throw new Error(redact(error.message, [...secretsOf(inputs.access), key, ...retired]));
    });
    return { ...inputs, members: membersOf(observation), pending: step.kind === "done" ? step.pending : [] };
  }

  /** Prints the plan, and throws if it ends in a refusal. Gives the members only when there is nothing to do. */
  async function preview(news: RolloutInputs, olds?: RolloutInputs): Promise<ClusterMember[] | undefined> {
    const formed = olds !== undefined;
    const idle = olds && withoutEffect(news, olds);
    if (idle) throw userError(`${news.label}: ${idle}`);
    const print = printer(news);
    const { template: _, ...inputs } = news;
    if (!isKnown({ ...inputs, revision: "", keyring: undefined })) {
      const size = isKnown([news.servers, news.version]) ? ` of ${news.servers} on ${news.version}` : "";
      const state = news.fromSnapshot && isKnown(news.fromSnapshot) ? `, from ${news.fromSnapshot}` : "";
      const unknown = "the plan depends on values that are not known yet";
      print(formed ? unknown : `plan: found a new cluster${size}${state}`);
      return undefined;
    }
    const result = await withSession(runtime, since(inputs, olds), async (session) => {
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
      return {
        changes: !idle || inputsChanged<RolloutInputs>(olds, news, ["pauseAfter", "recover", "fromSnapshot"]),
      };
    },
    create: async (inputs) => ({ id: inputs.label, outs: await run(inputs) }),
    update: async (_id, olds, news) => ({ outs: await run(news, olds) }),
    async read(id, props) {
      if (!props) throw userError("a rollout cannot be imported");
      const { observation } = await withSession(runtime, since(props, props), readSteadily);
      return { id, props: { ...props, members: membersOf(observation) } };
    },
  };
}
