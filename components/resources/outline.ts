/** A component's arguments as its rollout stores them, and what has changed between two updates. */
import { isKnown } from "./props";

/**
 * For each argument, its settings by their full names, such as `config.log_level`. A value is its own text or,
 * where it may not be shown, `HIDDEN` and a salted digest.
 */
export type Outline = Record<string, Record<string, string>>;

export const HIDDEN = "#";

const MAX_CAUSES = 12;

function describeChange(name: string, before: string | undefined, after: string | undefined): string {
  if (before === undefined) return `${name} added`;
  if (after === undefined) return `${name} removed`;
  return [before, after].some((value) => value.startsWith(HIDDEN))
    ? `${name} changed`
    : `${name} ${before} to ${after}`;
}

function changesTo(argument: string, olds: Outline, news: Outline): string[] {
  const [before, after] = [olds[argument], news[argument]];
  // An argument that only one side has came with a release of this package, and is no change of the user's.
  if (!before || !after) return [];
  if (!isKnown(after)) return [`${argument} is not known yet`];
  return Object.keys({ ...before, ...after })
    .filter((name) => before[name] !== after[name])
    .map((name) => describeChange(name, before[name], after[name]));
}

/** `issuer` and `certificate` are no arguments: a rotation or the calendar changes them. */
export function causesOf(olds: Outline = {}, news: Outline = {}): string[] {
  const { issuer, certificate: _, ...given } = news;
  const causes = Object.keys(given).flatMap((argument) => changesTo(argument, olds, news));
  if (changesTo("issuer", olds, news).length > 0) causes.push(...(isKnown(issuer) ? ["new CA"] : []));
  else if (changesTo("certificate", olds, news).length > 0) causes.push("certificate renewed");
  return causes.length > MAX_CAUSES
    ? [...causes.slice(0, MAX_CAUSES), `${causes.length - MAX_CAUSES} more settings`]
    : causes;
}

/** What a rollout stores of the template that it was asked for. */
export interface Outlined {
  revision: string;
  outline?: Outline;
  /** `Platform.correction`. */
  correction?: string;
}

/** The line that opens a plan: how things are now, and why they change. `outdated` are the names to be replaced. */
export function headline(state: string, olds: Outlined, news: Outlined, outdated: string[]): string {
  const causes = causesOf(olds.outline, news.outline);
  if (news.correction && news.correction !== olds.correction && outdated.length > 0)
    causes.unshift(news.correction);
  if (causes.length === 0 && outdated.length > 0 && isKnown(news.revision)) {
    causes.push(
      olds.revision === news.revision
        ? `an unfinished update left ${outdated.length > 3 ? outdated.length : outdated.join(", ")} on another template`
        : "the template changed",
    );
  }
  return [state, ...(causes.length > 0 ? [causes.join(", ")] : [])].join("; ");
}

/** What a plan says where it had to guess. */
export function assumptions({ revision }: Outlined): string[] {
  return isKnown(revision) ? [] : ["the template is not known yet, so this plan assumes that it changes"];
}
