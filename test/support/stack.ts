/** A Pulumi stack under the real engine, with its own state. Each operation runs in a process of its own. */
import { execFile, fork } from "node:child_process";
import { once } from "node:events";
import {
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";

/** A slow suite runs only its core. */
export const CORE = process.env.QUORUM_SUITE === "core";

export const ROOT = resolve(__dirname, "../..");

/** Loads a compiled script or stack. They find other files by their own place in `dist`. */
export const built = (path: string) => createRequire(__filename)(join(ROOT, "dist", path));

export const { provideTools, pulumiEnvironment } = built("scripts/toolchain");

export interface Outcome {
  ok: boolean;
  /** Everything that Pulumi printed. */
  text: string;
  /** What the rollouts printed, in order, without their plans. */
  steps: string[];
  /** The plans, without their numbers. */
  plan: string[];
  /** The first line of each plan: the state and the cause. */
  openings: string[];
  outputs: Record<string, any>;
  changes?: Record<string, number>;
  /** For an update: the time to load the SDK and run the engine, as `pulumi up` would take. */
  elapsedMs?: number;
}

export interface RunOptions {
  /** Sends SIGKILL to the engine when a rollout prints a matching step. */
  killAt?: Pick<RegExp, "test">;
  onStep?: (step: string) => void;
  /** Options for the Automation API call. */
  options?: object;
}

/** A component's row, or the stack's: its name, its status, the cluster that it speaks of, a message and a time. */
const ROW =
  /^[ +~-]{4}((?:quorum:index:\w+|pulumi:pulumi:Stack) \S+) (?:running|(?:creat|updat|delet|refresh)(?:ing|ed|e)(?: \([\d.]+s\))?|\*\*.*?\*\*)? *(?:(?!plan|warning|error)[a-z][\w-]*: )?(.*?)(?: \((?:[\d.]+ s|until [^()]*)\))? *$/;

function childrenOf(pid: number) {
  const lists = readdirSync(`/proc/${pid}/task`).map((task) =>
    readFileSync(`/proc/${pid}/task/${task}/children`, "utf8"),
  );
  return lists.join(" ").split(" ").filter(Boolean).map(Number);
}

export class TestStack {
  /** A command, such as `nsenter`, under which each operation runs. */
  within: string[] = [];

  private constructor(
    readonly directory: string,
    readonly env: NodeJS.ProcessEnv,
    private readonly program: string,
    private readonly name: string,
  ) {}

  /**
   * `program` is a CommonJS file that exports a function from arguments to stack outputs. A `standalone`
   * project installs the package and the SDK by itself.
   */
  static async create(
    program: string,
    env: NodeJS.ProcessEnv = {},
    { standalone = false, name = "test" } = {},
  ) {
    const directory = mkdtempSync(join(tmpdir(), "quorum-"));
    for (const folder of ["state", "node_modules"]) mkdirSync(join(directory, folder));
    if (!standalone) symlinkSync(ROOT, join(directory, "node_modules/pulumi-quorum"));
    writeFileSync(join(directory, "passphrase"), "test");
    writeFileSync(join(directory, "Pulumi.yaml"), "name: test\nruntime: nodejs\n");
    await provideTools(join(directory, "bin"), ["pulumi"]);
    const full = {
      ...process.env,
      ...pulumiEnvironment(directory),
      PULUMI_CONFIG_PASSPHRASE: undefined,
      PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION: "true",
      AWS_EC2_METADATA_DISABLED: "true",
      ...env,
    };
    return new TestStack(
      directory,
      { ...full, PATH: `${join(directory, "bin")}:${full.PATH}` },
      resolve(directory, program),
      name,
    );
  }

  /** Makes the package in this folder, and its SDKs, those that the project has installed. */
  install(root: string) {
    for (const [name, target] of [
      ["pulumi-quorum", root],
      ["@pulumi", join(root, "node_modules/@pulumi")],
    ]) {
      rmSync(join(this.directory, "node_modules", name), { force: true });
      symlinkSync(target, join(this.directory, "node_modules", name));
    }
  }

  /** Never throws for a failed operation. */
  async run(
    operation: "up" | "preview" | "refresh" | "destroy",
    args: object = {},
    settings: RunOptions = {},
  ) {
    const [execPath, ...execArgv] = [...this.within, process.execPath];
    const child = fork(join(__dirname, "run-stack.cjs"), {
      env: this.env,
      cwd: this.directory,
      execPath,
      execArgv,
      silent: true,
    });
    const request = { operation, stackName: this.name, workDir: this.directory, program: this.program, args };
    child.stdin!.end(JSON.stringify({ ...request, options: settings.options }));
    const outcome: Outcome = { ok: false, text: "", steps: [], plan: [], openings: [], outputs: {} };
    let killed = false;
    child.on("message", ({ planned, ...result }: any) => {
      Object.assign(outcome, result);
      if (!planned) return;
      const [opening, ...steps] = planned.slice("plan: ".length).trimEnd().split("\n");
      outcome.openings.push(opening);
      outcome.plan.push(...(steps.length > 0 ? steps : [opening]).map((step) => step.replace(/^\d+\. /, "")));
    });
    child.stderr!.on("data", (text) => (outcome.text += text));
    const latest = new Map();
    createInterface(child.stdout!).on("line", (line) => {
      outcome.text += `${line}\n`;
      const [, row, said] = ROW.exec(line) ?? [];
      // Pulumi repeats a row's latest message when its status changes.
      if (!said || /^(plan|warning|error): |^\d+ (error|warning|message)s?(;|$)/.test(said)) return;
      if (said === latest.get(row)) return;
      latest.set(row, said);
      outcome.steps.push(said);
      if (!killed && settings.killAt?.test(said)) {
        killed = true;
        for (const pid of childrenOf(child.pid!)) process.kill(pid, "SIGKILL");
      }
      settings.onStep?.(said);
    });
    const [code] = await once(child, "close");
    outcome.ok = code === 0;
    if (killed) await this.pulumi("cancel", "--yes");
    return outcome;
  }

  /** An update that must succeed. */
  async up(args: object, settings?: RunOptions) {
    const outcome = await this.run("up", args, settings);
    if (!outcome.ok) throw new Error(`pulumi up failed:\n${outcome.text}`);
    return outcome;
  }

  async pulumi(...args: string[]) {
    const options = { env: this.env, cwd: this.directory, maxBuffer: 2 ** 26 };
    return (await promisify(execFile)("pulumi", [...args, "--stack", this.name], options)).stdout;
  }

  /** The IDs of the provider processes that run this stack's rollouts. */
  providers() {
    return readdirSync("/proc").filter((pid) => {
      try {
        const line = readFileSync(`/proc/${pid}/cmdline`);
        return line.includes("dynamic-provider") && readlinkSync(`/proc/${pid}/cwd`) === this.directory;
      } catch {
        return false;
      }
    });
  }

  /** The resources in state. Secrets stay encrypted. */
  async resources(): Promise<{ urn: string; type: string; inputs: any; outputs: any }[]> {
    return JSON.parse(await this.pulumi("stack", "export")).deployment.resources ?? [];
  }

  /** Destroys the stack and deletes its folder. */
  async dispose() {
    const outcome = await this.run("destroy");
    if (!outcome.ok && !/no stack named/.test(outcome.text))
      throw new Error(`pulumi destroy failed:\n${outcome.text}`);
    rmSync(this.directory, { recursive: true, force: true });
  }
}
