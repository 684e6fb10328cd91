/** The arguments `snapshots`, `fromSnapshot` and `recover`. */
import type { RecoveryRequest } from "../model/goal";
import { LATEST } from "../rollout/snapshots/store";
import { field, flag, group, numeric, wholeNumber } from "./fields";

const MAX_PLACE = 1024;

/** Only these come round at the same times each day, as cron needs. */
function periodProblem(minutes: number): string | undefined {
  const even =
    Number.isInteger(minutes) &&
    minutes > 0 &&
    (60 % minutes === 0 || (minutes % 60 === 0 && 1440 % minutes === 0));
  return even
    ? undefined
    : `is ${minutes}, which does not divide an hour, or a day into whole hours; use one such as 15, 60, 360 or 1440`;
}

export const snapshots = group({
  /**
   * Whether a snapshot is taken and verified before each change of version.
   * @default true
   */
  beforeUpgrade: flag.default(true),
  /**
   * The time between scheduled snapshots. It divides an hour, or a day into whole hours.
   * @default no schedule
   */
  everyMinutes: numeric(periodProblem).optional(),
  /**
   * How many scheduled snapshots are kept. No other kind is ever deleted.
   * @default 24
   */
  keep: wholeNumber(1, 1000).optional(),
})
  .refine(
    ({ keep, everyMinutes }) => keep === undefined || everyMinutes !== undefined,
    "has keep, which prunes only scheduled snapshots; set everyMinutes too, or remove it",
  )
  .transform((settings) => ({ ...settings, keep: settings.keep ?? 24 }))
  .prefault({});

const place = field<string>((value, reject) => {
  const text = typeof value === "string" ? value.trim() : "";
  if (text.toLowerCase() === LATEST) return LATEST;
  return text !== "" && text.length <= MAX_PLACE && !/[\n\r]/.test(text)
    ? text.replace(/^[a-z\d]+(?=:\/\/)/i, (scheme) => scheme.toLowerCase())
    : reject(
        "is not the place of a snapshot; give a file's path, or a cluster's snapshotLocation and a name",
      );
});

export const fromSnapshot = place.refine(
  (text) => text !== LATEST,
  `is "${LATEST}", but a new cluster has no snapshots of its own; give the place of one`,
);

const id = field<string, string | number>((value, reject) => {
  const text = typeof value === "string" || typeof value === "number" ? String(value).trim() : "";
  return text || reject("is missing; give any text that no earlier recovery had, such as today's date");
});

const source = field<"survivors" | "snapshot">((value, reject) => {
  const text = String(value).trim().toLowerCase();
  if (text === "survivors" || text === "snapshot") return text;
  return reject(`is ${JSON.stringify(value) ?? "missing"}; use "survivors" or "snapshot"`);
});

export const recover = group({
  /** Any text. Each value runs once, however long it stays in the program. */
  id,
  /** Rebuilds from the survivor with the longest log, or from `snapshot`. */
  from: source,
  /** `"latest"`, a file on the machine that runs Pulumi, or a cluster's `snapshotLocation`, a slash and a name. */
  snapshot: place.optional(),
})
  .superRefine(({ from, snapshot }, context) => {
    if (from === "snapshot" && snapshot === undefined)
      context.addIssue(
        `is from a snapshot, but names none; set snapshot to "${LATEST}", or to the place of one`,
      );
    if (from === "survivors" && snapshot !== undefined)
      context.addIssue('is from the survivors, but names a snapshot; remove that, or use from: "snapshot"');
  })
  .transform(({ from: _, ...request }): RecoveryRequest => request);
