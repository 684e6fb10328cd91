/** The instances that one run launches, and the zones that have turned it down. */
import { randomUUID } from "node:crypto";
import { FatalError, NotYet } from "../../../model/errors";
import { outputFor } from "../../../rollout/output";
import type { Place } from "../layout";
import type { Clients } from "./clients";
import { describeInstances, type GroupInstance, isGone } from "./listing";

/** After this long, an instance that was launched and is not listed has been lost. */
const LISTING_LAG_MS = 60_000;

/** The most that one call may ask for. */
const MAX_LAUNCH = 100;

/** What another zone may not answer. */
const ZONAL = /Insufficient|Unsupported|UnfulfillableCapacity|SpotMaxPriceTooLow|Unavailable|InternalError/;

export class Launches {
  private readonly times = new Map<string, number>();
  /** Those that EC2 has yet to show running. */
  private readonly unproven = new Set<string>();
  /** What each zone answered. */
  readonly refusals = new Map<string, string>();

  constructor(
    private readonly clients: Clients,
    private readonly place: Place,
  ) {}

  has(id: string): boolean {
    return this.times.has(id);
  }

  isYoung(id: string): boolean {
    return Date.now() - (this.times.get(id) ?? 0) < LISTING_LAG_MS;
  }

  forget(id: string): void {
    this.times.delete(id);
    this.unproven.delete(id);
  }

  /** A zone that cannot launch ends the step, which is then planned without it. */
  async launch(zone: string, count: number): Promise<void> {
    const { Instances = [], Errors = [] } = await this.clients.autoScaling.launchInstances({
      AutoScalingGroupName: this.place.group,
      RequestedCapacity: Math.min(count, MAX_LAUNCH),
      AvailabilityZones: [zone],
      RetryStrategy: "none",
      ClientToken: randomUUID(),
    });
    const ids = Instances.flatMap(({ InstanceIds = [] }) => InstanceIds);
    for (const id of ids) {
      this.times.set(id, Date.now());
      this.unproven.add(id);
    }
    if (ids.length > 0) return;
    const reasons = Errors.map(({ ErrorCode, ErrorMessage }) => `${ErrorCode}: ${ErrorMessage}`).join("; ");
    const problem = `EC2 launched nothing in ${zone} (${reasons})`;
    if (!Errors.some(({ ErrorCode = "" }) => ZONAL.test(ErrorCode))) throw new Error(problem);
    this.refusals.set(zone, problem);
    outputFor(this.place.label).warn(`${problem}, so this update does without that zone`);
    throw new NotYet(`a zone other than ${zone}`);
  }

  /** Sorts the launches that a listing omits: those that it should have shown by now, and those that have died. */
  async missingFrom(instances: GroupInstance[]): Promise<{ late: string[]; dead: Map<string, string> }> {
    const listed = new Set(instances.map(({ id }) => id));
    for (const { id, instance } of instances)
      if (instance.State?.Name === "running") this.unproven.delete(id);
    const missing = [...this.unproven].filter((id) => !listed.has(id));
    const gone = (await describeInstances(this.clients, missing)).filter(isGone);
    const dead = new Map(
      gone.map(({ InstanceId = "", StateReason }) => [InstanceId, StateReason?.Message ?? "no reason"]),
    );
    const late = [...this.times.keys()].filter((id) => this.isYoung(id) && !listed.has(id) && !dead.has(id));
    return { late, dead };
  }

  /** The error for instances that never ran, in AWS's own words. Launching again would end the same way. */
  async explain(dead: Map<string, string>): Promise<Error> {
    const query = { AutoScalingGroupName: this.place.group, MaxRecords: 20 };
    const { Activities = [] } = await this.clients.autoScaling.describeScalingActivities(query);
    const lines = [...dead].slice(0, 3).map(([id, reason]) => {
      const { StatusMessage } =
        Activities.find((each) => each.Description?.includes(id) && each.StatusMessage) ?? {};
      return `${id} died at launch. EC2 says: ${reason}${StatusMessage ? `. Auto Scaling says: ${StatusMessage}` : ""}`;
    });
    for (const id of dead.keys()) this.forget(id);
    const hint = /KMS|InternalError/i.test(lines.join())
      ? "\nThe usual cause is a key for disks, also the account's default one, whose policy does not admit Auto Scaling's service-linked role."
      : "";
    return new FatalError(lines.join("\n") + hint);
  }
}
