/** Whose data is on each member's volume, and whether it is still there. */
import { CLUSTER_MARK, FOREIGN_DATA } from "../../../model/cluster-mark";
import { EPOCH_MARK } from "../../../model/epoch";
import { BlindError } from "../../../model/errors";
import type { Machine } from "../../../model/machine";
import type { Repair } from "../../../rollout/backend";
import { CONTAINER, DATA_DIR, memberName } from "../layout";
import { markScript } from "../start-script";
import type { Api, Objects } from "./api";
import { claimName } from "./claims";
import { run } from "./exec";
import { hasFailed, isServing, type Snapshot } from "./pods";
import { lastWords } from "./report";
import { epochStarter } from "./record";

type Pod = Objects["Pod"];

interface Findings {
  fault?: NonNullable<Machine["dataFault"]>["kind"];
  /** Its data does not name its cluster, in a system that has no epochs. */
  unmarked?: boolean;
}

export class Disks {
  /** A look costs a command in the pod, so there is one for each run of a container. */
  private readonly seen = new Map<string, Findings>();

  constructor(private readonly api: Api) {}

  async fault(pod: Pod | undefined): Promise<Machine["dataFault"]> {
    const { fault } = await this.look(pod);
    return (
      fault && { kind: fault, place: `${DATA_DIR} on the claim ${claimName(pod?.metadata?.name ?? "")}` }
    );
  }

  /** Data from before there were marks gets one while its member serves, which restarts nobody. */
  async marking(now: Snapshot): Promise<Repair[]> {
    const { api } = this;
    const { name: cluster, recoverable } = api.location;
    if (now.ordinals.length === 0 || !now.ordinals.every((ordinal) => isServing(now.pod(ordinal)))) return [];
    const findings = await Promise.all(now.ordinals.map((ordinal) => this.look(now.pod(ordinal))));
    if (findings.some(({ fault }) => fault)) return [];
    const start = recoverable ? await epochStarter(api) : undefined;
    if (recoverable ? !start : !findings.some(({ unmarked }) => unmarked)) return [];
    const script = recoverable ? `echo "$1" >${DATA_DIR}/${EPOCH_MARK} && sync` : markScript(cluster);
    const mark = async (): Promise<void> => {
      await Promise.all(
        now.ordinals.map((ordinal) => run(api, memberName(cluster, ordinal), script, [cluster])),
      );
      await start?.();
      this.seen.clear();
    };
    return [{ description: "mark each member's data as this cluster's", run: mark }];
  }

  private async look(pod: Pod | undefined): Promise<Findings> {
    const server = pod?.status?.containerStatuses?.find(({ name }) => name === CONTAINER);
    const failed = hasFailed(pod);
    if (!pod || (!failed && !isServing(pod))) return {};
    const key = `${pod.metadata?.uid} ${server?.restartCount} ${failed}`;
    const findings = this.seen.get(key) ?? (await this.ask(pod.metadata?.name ?? "", failed));
    if (findings) this.seen.set(key, findings);
    return findings ?? {};
  }

  /** `undefined` if the pod did not say. The call to its server shows whether it can be reached at all. */
  private async ask(pod: string, failed: boolean): Promise<Findings | undefined> {
    const { stateDir = "" } = this.api.location;
    try {
      if (failed)
        return (await lastWords(this.api, pod, CONTAINER)).includes(FOREIGN_DATA) ? { fault: "foreign" } : {};
      const script = `[ -d "$1/$2" ] || echo deleted; [ -s "$1/$3" ] || echo unmarked`;
      const said = String(
        await run(this.api, pod, script, [DATA_DIR, stateDir, CLUSTER_MARK], { timeoutMs: 5000 }),
      );
      return said.includes("deleted") ? { fault: "deleted" } : { unmarked: said.includes("unmarked") };
    } catch (error) {
      if (error instanceof BlindError && error.lasting) throw error;
      return undefined;
    }
  }
}
