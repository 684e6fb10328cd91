/** What a rollout still does once the user has asked it to stop: it brings back what it took down. */
import type { Goal, Observation } from "../model/observation";
import { ledgerOf } from "../model/record";
import type { Action, Step } from "../model/step";
import { awaitAll } from "./safety";
import { type Survey, survey as takeSurvey } from "./state";

export class WindDown {
  /** The members that were unwell before this rollout, and that it has not touched. It does not wait for them. */
  private excused?: Set<string>;
  private readonly touched = new Set<string>();
  /** This rollout has started, stopped or unseated a member. */
  private disturbed = false;

  constructor(private readonly goal: Goal) {}

  seeing(observation: Observation): void {
    this.excused ??= new Set(
      takeSurvey(observation, this.goal).seats.flatMap(({ name, settled }) => (settled ? [] : name)),
    );
  }

  taking(step: Action): void {
    const name = step.kind === "remove" ? step.peer.member : "member" in step ? step.member : undefined;
    const halts = "deed" in step && (step.deed?.kind === "halt" || step.deed?.kind === "restore");
    this.disturbed ||= halts || name !== undefined || step.kind === "add" || step.kind === "transfer";
    if (name === undefined) return;
    this.excused?.delete(name);
    this.touched.add(name);
  }

  /** The step to take in place of the planner's. `undefined` once the rollout may stop. */
  restrict(observation: Observation, step: Step): Step | undefined {
    if (step.kind === "done") return step;
    if (!this.disturbed) return undefined;
    const survey = takeSurvey(observation, this.goal);
    // In a recovery, the only way to a cluster that works is forward.
    if (ledgerOf(survey.record).recovery) return step;
    // Founders have no quorum to get back.
    if (!survey.leader) return survey.record.phase === "open" ? undefined : step;
    const ailing = survey.seats.filter(({ name, settled }) => !settled && !this.excused?.has(name));
    if (step.kind === "refuse" || survey.obstacle !== undefined || this.mends(survey, step)) return step;
    const hold = awaitAll(ailing, "settled");
    // The planner's own wait knows whether a newcomer is to be discarded.
    return hold && step.kind === "wait" && step.member === hold.member
      ? { ...step, otherwise: undefined }
      : hold;
  }

  private mends({ seats, chores }: Survey, step: Step): boolean {
    switch (step.kind) {
      case "start":
      case "unmark":
        return true;
      case "seal":
        return step.deed === undefined && step.record.stale === undefined;
      case "configure":
        return chores.some(({ description, when }) => description === step.description && when === "first");
      case "remove":
        return this.isUnseated(seats, step.peer.member) || step.peer.member === undefined;
      case "stop":
      case "restart":
        return this.isUnseated(seats, step.member);
      default:
        return false;
    }
  }

  /** It was taken out of the voter set, which is the first half of a step. */
  private isUnseated(seats: Survey["seats"], name: string | undefined): boolean {
    return seats.some((seat) => seat.name === name && this.touched.has(name) && !seat.admitted);
  }
}
