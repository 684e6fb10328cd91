/** Versions as users type them, and the questions that a system's version table answers. */
import compare from "semver/functions/compare";
import parse from "semver/functions/parse";
import satisfies from "semver/functions/satisfies";

/** Releases that must not, or should not, run. */
export interface Hazard {
  range: string;
  /** Components refuse `joiner`, `data` and `quorum`, and warn of the others. */
  kind: "joiner" | "data" | "quorum" | "vulnerability" | "defect";
  /** What goes wrong, as a clause that follows "which". */
  harm: string;
  /** The versions to use instead. */
  use: string;
}

/** Advice on a release, or on an upgrade, that is sound if the user takes care. It blocks nothing. */
export interface Caution {
  /** With it, the advice is for an upgrade from this range to another release line. */
  from?: string;
  to: string;
  /** It holds only for Enterprise. */
  enterprise?: boolean;
  /** What to mind and what to do, as a clause that follows "and". */
  advice: string;
}

/** What one system's releases can do, and which are unsafe. */
export interface VersionTable<Feature extends string = string> {
  title: string;
  /** Every known release line, oldest first. */
  lines: string[];
  /** The lines are major versions, and an upgrade may skip none. */
  byMajor?: boolean;
  /** The oldest release that the components can run. */
  oldest: string;
  /** The first release with each feature. */
  since: Record<Feature, string>;
  hazards: Hazard[];
  cautions?: Caution[];
  /** An upgrade to a release in `before` must start from `release` or later. With `enterprise`, only such a cluster's. */
  stops: { release: string; before: string; enterprise?: boolean }[];
  /** Upgrades from one range to another that do not work, although both are in reach. `harm` follows "which". */
  deadEnds?: { from: string; to: string; enterprise?: boolean; harm?: string; use: string }[];
  /** Enterprise lines with long-term support. An upgrade may go from one to the next. */
  longTermLines: string[];
}

const MAX_LINES_PER_UPGRADE = 2;

/** `1.16.0+ent` for ` V1.16.0-ENT `; `undefined` for anything that is not one exact release. */
export function normalizeVersion(text: string): string | undefined {
  const version = parse(text.trim().toLowerCase().replace(/-ent$/, "+ent"));
  if (!version) return undefined;
  return version.build.length > 0 ? `${version.version}+${version.build.join(".")}` : version.version;
}

/** The release without its prerelease and edition. A prerelease has its release's features and faults. */
export function release(version: string): string {
  return version.replace(/[-+].*/, "");
}

export function isEnterprise(version: string): boolean {
  return /\+ent\b/.test(version);
}

export function isNewer(version: string, than: string): boolean {
  return version !== than && compare(version, than) > 0;
}

export function supports<Feature extends string>(
  table: VersionTable<Feature>,
  version: string,
  feature: Feature,
): boolean {
  return !isNewer(table.since[feature], release(version));
}

export function hazardsOf(table: VersionTable, version: string): Hazard[] {
  return table.hazards.filter((hazard) => satisfies(release(version), hazard.range));
}

function describeHazard(table: VersionTable, version: string, hazard: Hazard): string {
  return `version is ${table.title} ${version}, which ${hazard.harm}; use ${hazard.use}`;
}

/** The same for the program that runs where the user has named no version. */
function describeInstalled(table: VersionTable, version: string, hazard: Hazard): string {
  return (
    `version is not set, so the installed ${table.title} ${version} runs, which ${hazard.harm}; ` +
    `that will do for a trial on this machine, and for anything more, set version to ${hazard.use}`
  );
}

/** What the components say about running this version. */
export function judgeVersion(
  table: VersionTable,
  version: string,
  { installed = false } = {},
): { problems: string[]; warnings: string[] } {
  const problems: string[] = [];
  const warnings: string[] = [];
  for (const hazard of hazardsOf(table, version)) {
    const tolerable = hazard.kind === "vulnerability" || hazard.kind === "defect";
    const describe = tolerable && installed ? describeInstalled : describeHazard;
    (tolerable ? warnings : problems).push(describe(table, version, hazard));
  }
  if (problems.length === 0 && isNewer(table.oldest, release(version))) {
    problems.push(`version is ${version}, which is too old to manage safely; use ${table.oldest} or later`);
  }
  const newest = table.lines.at(-1);
  if (table.byMajor ? majorOf(version) > Number(newest) : isNewer(`${lineOf(version)}.0`, `${newest}.0`)) {
    warnings.push(
      `version ${version} is newer than ${table.title} ${newest}, the last line that this package knows; ` +
        `it is configured like ${newest}, so read its upgrade notes`,
    );
  }
  for (const { from, advice } of cautionsOn(table, version)) {
    if (from === undefined) warnings.push(`version is ${table.title} ${version}, and ${advice}`);
  }
  return { problems, warnings };
}

function cautionsOn({ cautions = [] }: VersionTable, version: string): Caution[] {
  return cautions.filter((caution) => holdsFor(caution, version) && satisfies(release(version), caution.to));
}

function holdsFor({ enterprise }: { enterprise?: boolean }, version: string): boolean {
  return !enterprise || isEnterprise(version);
}

/** What the user must mind in an upgrade that `upgradeProblem` allows. */
export function upgradeWarnings(table: VersionTable, from: string, to: string): string[] {
  if (lineOf(from) === lineOf(to) || !isNewer(to, from)) return [];
  return cautionsOn(table, to)
    .filter((caution) => caution.from !== undefined && satisfies(release(from), caution.from))
    .map(({ advice }) => `version goes from ${from} to ${to}, and ${advice}`);
}

/** Why members on `from` cannot be upgraded straight to `to`, if they cannot. */
export function upgradeProblem(table: VersionTable, from: string, to: string): string | undefined {
  const change = `version goes from ${from} to ${to}`;
  if (isEnterprise(from) && !isEnterprise(to)) {
    return `${change}, but Community servers cannot read Enterprise data; use ${release(to)}+ent`;
  }
  const deadEnd = table.deadEnds?.find(
    (end) => holdsFor(end, to) && satisfies(release(from), end.from) && satisfies(release(to), end.to),
  );
  if (deadEnd) {
    const why = deadEnd.harm ? `which ${deadEnd.harm}` : `a path that ${table.title} does not support`;
    return `${change}, ${why}; use ${deadEnd.use}`;
  }
  const stop = table.stops.find(
    (candidate) =>
      holdsFor(candidate, from) &&
      isNewer(candidate.release, release(from)) &&
      satisfies(release(to), candidate.before),
  );
  const stopover = `${stop?.release}${stop?.enterprise ? "+ent" : ""}`;
  const stopFirst = `${change}, past a release that ${table.title} must stop at; upgrade to ${stopover} first`;
  if (table.byMajor) {
    if (majorOf(to) - majorOf(from) <= 1) return stop && stopFirst;
    return `${change}, but ${table.title} cannot skip a major version; upgrade to the latest ${majorOf(from) + 1}.x first`;
  }
  const [start, end] = [lineIndex(table, from), lineIndex(table, to)];
  const longTermStep =
    isEnterprise(from) &&
    table.longTermLines.includes(lineOf(from)) &&
    table.longTermLines[table.longTermLines.indexOf(lineOf(from)) + 1] === lineOf(to);
  const tooFar = end - start > MAX_LINES_PER_UPGRADE && !longTermStep;
  if (stop && lineIndex(table, stop.release) - start <= MAX_LINES_PER_UPGRADE) return stopFirst;
  if (!tooFar) return undefined;
  const next = table.lines[start + MAX_LINES_PER_UPGRADE];
  return (
    `${change}, but ${table.title} moves at most ${MAX_LINES_PER_UPGRADE} release lines at a time; ` +
    `upgrade to ${next ? `the latest ${next}` : "a release in between"} first`
  );
}

function majorOf(version: string): number {
  return Number.parseInt(version);
}

function lineOf(version: string): string {
  return version.split(".", 2).join(".");
}

/** A line past the table is placed as close to it as its number allows. */
function lineIndex({ lines }: VersionTable, version: string): number {
  const [major = 0, minor = 0] = lineOf(version).split(".").map(Number);
  const index = lines.findLastIndex((line) => !isNewer(`${line}.0`, `${major}.${minor}.0`));
  const [knownMajor = 0, knownMinor = 0] = (lines[index] ?? "").split(".").map(Number);
  return index + (major === knownMajor ? minor - knownMinor : major - knownMajor + minor);
}

/** Whether data that `version` wrote may be unreadable to `other`: it is newer, or only it is Enterprise. */
export function isAhead(version: string, other: string): boolean {
  return isNewer(version, other) || (isEnterprise(version) && !isEnterprise(other));
}
