/** Judges files, with no stack. Every file that it meets ends as judged, skipped or an error. */
import { dirname, resolve } from "node:path";
import { type Baseline, applyBaseline } from "./baseline";
import { idleSuppressions, levelOf, type Suppression } from "../config";
import { directoryOf, explain, isInside, statOf, upToRoot } from "../files";
import { type Input, type Passed, type Read, take } from "./intake";
import { kustomizePatches } from "./kustomize";
import { isLoadedWhole } from "./agent-files";
import { append } from "../model/inventory";
import type { OnLimit } from "../read";
import type { Kind } from "../read/file/reading";
import { counted, isOpen, type Report, type Result } from "../report";
import { ALL_RULES, NOT_CHECKED } from "../rules";
import { isLayered, layeredBranches, manifestBranch, type Merge, ownBranches, unitsOf } from "./together";
import { type Branch, judge, type Verdict, type VerdictOptions } from "./verdicts";
import { walk } from "./walk";

export interface CheckOptions extends VerdictOptions {
  kind?: Kind;
  merge?: Merge;
  baseline?: Baseline;
  /** The configuration covers more than is checked, so a suppression may be of use elsewhere. */
  subset?: boolean;
  /** Told of a fault of this program, which then costs only the files that met it their verdicts. */
  onFault?(error: unknown): void;
}

/** How much text waits to be judged together. Parsed, it takes many times as much memory. */
const MAX_WAITING_BYTES = 12 * 1024 * 1024;

/** By default, V8 lets garbage grow the heap fourfold. Its module is slow to load, so small runs do without. */
function spareMemory(): void {
  (require("node:v8") as typeof import("node:v8")).setFlagsFromString("--heap-growing-percent=25");
}

export async function check(paths: string[], options: CheckOptions = {}): Promise<Report> {
  const run = new Run(paths, options);
  for (const path of paths) {
    if (!statOf(path)?.isDirectory()) await run.add({ file: path, named: true });
    else
      for (const { path: file, skipped, error } of walk(path)) {
        if (error) run.pass({ file, named: false, why: "error", reason: explain(error) });
        else if (skipped) run.pass({ file, named: false, why: "foreign", reason: skipped });
        else await run.add({ file, named: false });
      }
  }
  return run.finish();
}

type Outcome = Passed | (Input & { kind: Kind });

class Run {
  /** By absolute path, in the order met. */
  private readonly outcomes = new Map<string, Outcome>();
  private readonly verdicts: (Verdict & { alone?: string })[] = [];
  private readonly errors: Report["errors"] = [];
  private readonly merged: string[][] = [];
  /** The files that were judged as a part of another, such as a Compose file that mounts them. */
  private readonly used = new Map<string, Kind>();
  private readonly roots: string[];
  private waiting: Read[] = [];
  private strays: Passed[] = [];
  private waitingBytes = 0;

  constructor(
    private readonly paths: string[],
    private readonly options: CheckOptions,
  ) {
    const directories = new Set([".", ...paths.filter((path) => statOf(path)?.isDirectory())]);
    this.roots = [...directories, directoryOf(paths[0] ?? ".")].map((each) => String(upToRoot(each).at(-1)));
  }

  pass(passed: Passed): void {
    if (!this.outcomes.has(resolve(passed.file))) this.outcomes.set(resolve(passed.file), passed);
  }

  async add(input: Input): Promise<void> {
    const earlier = this.outcomes.get(resolve(input.file));
    if (earlier && (earlier.named || !input.named || "kind" in earlier)) return;
    const bytes = this.waitingBytes + (statOf(input.file)?.size ?? 0);
    if (bytes > MAX_WAITING_BYTES / 10 || input.file === "-") spareMemory();
    if (bytes > MAX_WAITING_BYTES) await this.judgeWaiting();
    await this.contain([input], async () => {
      const taken = await take(input, this.options.kind, this.roots);
      if (!("reading" in taken)) {
        this.outcomes.set(resolve(input.file), taken);
        if (taken.why !== "error") this.strays.push(taken);
        return;
      }
      const { file, reading, texts } = taken;
      this.accept(taken);
      for (const error of reading.errors) this.errors.push({ file, message: error.message });
      for (const path of reading.used) if (path !== file) this.used.set(resolve(path), reading.kind);
      const pooled = reading.kind === "manifest" && reading.variants.length === 1;
      if (!pooled && !isLayered(taken))
        return this.judge([taken], await ownBranches(taken, this.onLimit), file);
      if (!pooled) for (const variant of reading.variants) variant.subjects = [];
      this.waiting.push(taken);
      this.waitingBytes += (texts.get(file)?.length ?? 0) * reading.variants.length;
    });
  }

  private accept({ file, named, reading }: Read): void {
    this.outcomes.set(resolve(file), { file, named, kind: reading.kind });
  }

  private readonly onLimit: OnLimit = ({ file = "" }, error) => {
    this.errors.push({ file, message: error.message });
    return [];
  };

  private async contain(inputs: Input[], work: () => Promise<void>): Promise<void> {
    try {
      await work();
    } catch (error) {
      if (!this.options.onFault) throw error;
      this.options.onFault(error);
      const reason = "could not be checked, by a fault of this program; please report it";
      for (const { file, named } of inputs)
        this.outcomes.set(resolve(file), { file, named, reason, why: "error" });
    }
  }

  private judge(reads: Read[], branches: Branch[], alone?: string): void {
    const texts = new Map(reads.flatMap((read) => [...read.texts]));
    for (const verdict of judge(branches, (file) => texts.get(file), this.options))
      this.verdicts.push({ ...verdict, alone });
  }

  private async judgeWaiting(): Promise<void> {
    const { waiting, strays, options } = this;
    [this.waiting, this.strays, this.waitingBytes] = [[], [], 0];
    const free = ({ file }: Input): boolean => !this.used.has(resolve(file));
    const reread = async (input: Read | Passed, kind: Kind): Promise<Read | undefined> => {
      const { file, named } = input;
      const taken = file === "-" ? undefined : await take({ file, named }, kind, this.roots);
      if (taken && "why" in taken && breaksAgent(input, taken))
        this.outcomes.set(resolve(file), { ...taken, why: isLoadedWhole(file) ? "error" : "unread" });
      if (!taken || !("reading" in taken) || !isLayered(taken)) return undefined;
      // Its neighbours show what it is, so the doubts about that are settled.
      taken.reading.gaps = taken.reading.gaps.filter((gap) => !/^it (was read as|has no key)/.test(gap));
      return taken;
    };
    const layers = waiting.filter(isLayered).filter(free);
    const position = new Map([...this.outcomes.values()].map(({ file }, index) => [file, index]));
    for (const unit of await unitsOf(layers, strays.filter(free), options.merge ?? "auto", reread)) {
      const { files } = unit;
      if (options.merge === "all")
        files.sort((a, b) => Number(position.get(a.file)) - Number(position.get(b.file)));
      for (const read of files) this.accept(read);
      if (files.length > 1) this.merged.push(files.map(({ file }) => file));
      await this.contain(files, async () => this.judge(files, layeredBranches(unit)));
    }
    await this.judgeManifests(waiting.filter(({ reading }) => reading.kind === "manifest"));
  }

  private async judgeManifests(reads: Read[]): Promise<void> {
    const isPatch = kustomizePatches();
    const reason =
      "is a Kustomize patch, and no whole object; check the result: kustomize build | pulumi-quorum check -";
    const whole = reads.filter(({ file, named, texts }) => {
      const why = isPatch(file, texts.get(file) ?? "");
      if (why) this.outcomes.set(resolve(file), { file, named, reason, why });
      return !why;
    });
    const together = async (some: Read[]): Promise<void> =>
      this.judge(some, [await manifestBranch(some, this.onLimit)]);
    try {
      await together(whole);
    } catch (error) {
      if (!this.options.onFault) throw error;
      for (const read of whole) await this.contain([read], () => together([read]));
    }
  }

  async finish(): Promise<Report> {
    await this.judgeWaiting();
    const { errors, merged } = this;
    const report: Report = { files: [], findings: [], errors, partial: [], skipped: [], merged, notices: [] };
    const judgedAny = [...this.outcomes.values()].some((outcome) => "kind" in outcome);
    for (const [path, outcome] of this.outcomes) {
      const { file, named } = outcome;
      const kind =
        "kind" in outcome ? outcome.kind : outcome.why === "error" ? undefined : this.used.get(path);
      if (kind) report.files.push({ file, kind });
      else if ("why" in outcome) {
        const { why, reason } = outcome;
        // A glob may well catch other programs' files, but a run that understood nothing is a mistake.
        if (why === "error" || (named && !judgedAny && why !== "foreign"))
          errors.push({ file, message: reason });
        else report.skipped.push({ file, reason, unread: named || why === "unread" });
      }
    }
    if (!judgedAny && errors.length === 0)
      for (const file of this.paths.filter((path) => statOf(path)?.isDirectory()))
        errors.push({ file, message: "has no file that can be checked; see that it is the right directory" });
    this.addFindings(report);
    return report;
  }

  private addFindings(report: Report): void {
    const { config = {}, baseline, subset } = this.options;
    const verdicts = this.verdicts.filter(
      ({ alone }) => alone === undefined || !this.used.has(resolve(alone)),
    );
    // A file that several agents share has its faults once.
    const results = [...new Map(verdicts.map(({ result }) => [JSON.stringify(result), result])).values()];
    const order = new Map([...this.outcomes.values()].map(({ file }, index) => [file, index]));
    const place = ({ file }: Result): number => order.get(file) ?? order.size;
    results.sort((a, b) => place(a) - place(b) || a.line - b.line);

    const stale = baseline
      ? applyBaseline(baseline, results).filter((known) => covers(this.paths, baseline, known.file))
      : [];
    if (stale.length > 0)
      report.notices.push(
        `the baseline lists ${counted(stale.length, "finding")} that no file has any more; drop them with --update-baseline`,
      );
    const gaps = new Map<string, Result[]>();
    for (const result of results) if (result.rule === NOT_CHECKED.name) append(gaps, result.file, result);
    report.partial = [...gaps].map(([file, list]) => ({
      file,
      reasons: [...new Set(list.map(({ message }) => message.replace(/ \(not checked[^()]*\)$/, "")))],
      accepted: !list.some(isOpen),
    }));
    const silent = levelOf(NOT_CHECKED, config) === "disabled";
    report.findings = results.filter(({ rule }) => !(silent && rule === NOT_CHECKED.name));

    const used = new Set<Suppression>(verdicts.flatMap(({ suppressions }) => suppressions));
    for (const { name } of ALL_RULES)
      report.notices.push(...idleSuppressions(name, config[name] ?? {}, (each) => subset || used.has(each)));
  }
}

/** A file that does not parse shows no keys, but beside an agent's files it may be what keeps that from starting. */
function breaksAgent(before: Read | Passed, { file, why }: Passed): boolean {
  const broken = why === "error" && "why" in before && before.reason.startsWith("is not valid");
  return broken && (file.endsWith(".hcl") || isLoadedWhole(file));
}

/** Whether a run on these paths speaks for a file of the baseline. */
export function covers(paths: string[], baseline: Baseline, file: string): boolean {
  return paths.some((path) => isInside(resolve(dirname(baseline.path), file), path));
}
