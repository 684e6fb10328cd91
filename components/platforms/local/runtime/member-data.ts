/** A member's data folder, and whose data it holds. */
import { mkdir, rename, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { CLUSTER_MARK, clusterScript } from "../../../model/cluster-mark";
import { EPOCH_MARK, epochOrders, epochScript } from "../../../model/epoch";
import { FatalError } from "../../../model/errors";
import type { Machine } from "../../../model/machine";
import type { StoredRecord } from "../../../model/record";
import { homeOf, type Location, memberHome, memberName } from "../layout";
import { entriesOf, isPresent, textOf } from "./disk";
import { holdsDeleted, runShell } from "./processes";

/** Beside the data folder. It says that the member's own data has a mark, so data without one is not its own. */
const MARKED_FILE = "data-marked";

type Fault = Machine["dataFault"];

export class MemberData {
  readonly folder: string;
  private readonly name: string;
  private readonly markedFile: string;

  constructor(
    private readonly location: Location,
    ordinal: number,
  ) {
    this.name = memberName(location, ordinal);
    this.folder = join(memberHome(location, ordinal), "data");
    this.markedFile = join(memberHome(location, ordinal), MARKED_FILE);
  }

  path(below: string): string {
    return join(this.folder, below);
  }

  get empty(): boolean {
    return entriesOf(this.path(this.location.stateDir)).length === 0;
  }

  /** An earlier release left it without a mark. */
  get unmarked(): boolean {
    return !this.owner && !this.lostMark && !this.empty;
  }

  /** It is from before a recovery, and will be set aside at the next start. */
  predates(record: StoredRecord): boolean {
    const { epoch, survivor } = epochOrders(record);
    return epoch !== "" && survivor !== this.name && textOf(this.path(EPOCH_MARK))?.trim() !== epoch;
  }

  faultAtRest(record: StoredRecord): Fault {
    if (!this.empty && this.predates(record)) return undefined;
    return this.hasOtherOwner || (this.lostMark && !this.empty) ? this.fault("foreign") : undefined;
  }

  faultInUse(pids: number[]): Fault {
    if (this.hasOtherOwner) return this.fault("foreign");
    // A server that has only just started has its mark, and no state yet.
    const lostState = this.empty && (!this.owner || pids.some((pid) => holdsDeleted(pid, this.folder)));
    return this.lostMark || lostState ? this.fault("deleted") : undefined;
  }

  /** Comes before every start. */
  async prepare(record: StoredRecord): Promise<void> {
    if (this.faultAtRest(record))
      throw new FatalError(`${this.folder} holds another cluster's data; move it away, then update again`);
    const orders = epochOrders(record);
    if (orders.epoch) {
      const paths = { data: this.folder, aside: await asidePrefix(this.location, this.name) };
      await runShell(`set -eu\n${epochScript(this.location.stateDir)}`, {
        ...orders,
        ...paths,
        me: this.name,
      });
    }
    await this.mark();
  }

  async mark(): Promise<void> {
    if (this.owner !== this.location.id) {
      await mkdir(this.folder, { recursive: true, mode: 0o700 });
      await runShell(`set -eu\n${clusterScript()}`, { data: this.folder, cluster: this.location.id });
    }
    await writeFile(this.markedFile, "");
  }

  private get owner(): string | undefined {
    return textOf(this.path(CLUSTER_MARK))?.trim();
  }

  private get hasOtherOwner(): boolean {
    return (this.owner || this.location.id) !== this.location.id;
  }

  private get lostMark(): boolean {
    return isPresent(this.markedFile) && this.owner === undefined;
  }

  private fault(kind: NonNullable<Fault>["kind"]): Fault {
    return { kind, place: this.folder };
  }
}

async function asidePrefix(location: Location, member: string): Promise<string> {
  const folder = join(homeOf(location), "set-aside");
  await mkdir(folder, { recursive: true });
  return join(folder, member);
}

/** Moves a member's folder, or only its data, to where no server will start on it. Gives the new path. */
export async function setAside(
  location: Location,
  ordinal: number,
  part: "member" | "data",
): Promise<string> {
  const source = join(memberHome(location, ordinal), part === "data" ? "data" : "");
  const prefix = await asidePrefix(location, memberName(location, ordinal));
  const target = `${prefix}-${part}-${new Date().toISOString().replaceAll(":", "")}`;
  if (isPresent(source)) await rename(source, target);
  return target;
}
