/**
 * Comes before a cluster's template. It refuses an unsafe change while nothing has been written, and at
 * `destroy` it goes last and cleans up, even after a rollout that never finished.
 */
import type { dynamic } from "@pulumi/pulumi";
import { FatalError } from "../errors";
import { withLease } from "../loop";
import { refusal } from "../planner/refusals";
import { survey } from "../planner/survey";
import { read, type Session } from "../session";
import { changedFixtures, inputsChanged, isKnown } from "./props";
import { type ClusterInputs, printer, type Runtime, withSession } from "./runtime";

export interface GuardInputs extends ClusterInputs {
  /** Settings that cannot change while the cluster exists, by the user's name for them. */
  fixed: Record<string, string>;
  deleteData: boolean;
}

const TEARDOWN_WAIT_MS = 120_000;

export function guardProvider(runtime: Runtime): dynamic.ResourceProvider<GuardInputs, GuardInputs> {
  const open = <Result>(inputs: GuardInputs, work: (session: Session) => Promise<Result>): Promise<Result> =>
    withSession(runtime, { ...inputs, revision: "next", formed: false }, work);

  async function fixedProblems(olds: GuardInputs, news: GuardInputs): Promise<string[]> {
    const changed = changedFixtures(olds.fixed, news.fixed, "cluster");
    if (changed.length === 0) return [];
    const unborn = await open(olds, async ({ fleet }) => {
      const [record, machines] = await Promise.all([fleet.readRecord(), fleet.list()]);
      return record.phase !== "sealed" && machines.every((machine) => machine.state !== "running");
    }).catch(() => false);
    return unborn ? [] : changed;
  }

  async function liveProblems(news: GuardInputs, versionChanged: boolean): Promise<string[]> {
    const { id: _, ...place } = news.location;
    if (!isKnown([typeof news.location === "object" ? place : news.location, news.version, news.servers]))
      return [];
    const work = async (session: Session): Promise<string[]> => {
      if (versionChanged && isKnown(news)) {
        const refused = refusal(survey((await read(session)).observation, session.goal));
        if (refused) return [refused.reason];
      }
      return session.fleet.preflight(news);
    };
    const access = isKnown(news.access) ? news.access : { secrets: { token: "", recoveryToken: "" } };
    return open({ ...news, access }, work).catch((error: Error) => {
      if (error instanceof FatalError) return [error.message];
      printer(news)(`could not check the change against the live cluster: ${error.message}`);
      return [];
    });
  }

  return {
    async check(olds, news) {
      const exists = olds.fixed !== undefined;
      if (exists && !inputsChanged(olds, news)) return { inputs: news };
      let problems = exists ? await fixedProblems(olds, news) : [];
      if (problems.length === 0) problems = await liveProblems(news, exists && olds.version !== news.version);
      return { inputs: news, failures: problems.map((reason) => ({ property: "", reason })) };
    },
    diff: async (_id, olds, news) => ({ changes: inputsChanged(olds, news) }),
    create: async (inputs) => ({ id: inputs.label, outs: inputs }),
    update: async (_id, _olds, news) => ({ outs: news }),
    delete: (_id, olds) =>
      open(olds, (session) =>
        withLease(session, { stepTimeoutMs: TEARDOWN_WAIT_MS, log: printer(olds) }, () =>
          session.fleet.teardown(olds),
        ),
      ),
  };
}
