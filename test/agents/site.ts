/** A stack of clusters and pools on the `local` platform, and a user's view of it. */
import { chmodSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, type TestContext } from "vitest";
import { Api } from "../support/api";
import { reservePorts } from "../support/ports";
import { type RunOptions, TestStack } from "../support/stack";

const QUICK = { servers: 1, autopilot: { serverStabilizationTimeSec: 1 }, stepTimeoutSec: 150 };

export const consul = (args: object) => ({ type: "ConsulCluster", ...QUICK, ...args });
export const nomad = (args: object) => ({ type: "NomadCluster", ...QUICK, ...args });

/** Nomad clients look for no container runtime, and claim a CPU speed where the machine does not tell it. */
export const CLIENT = { client: { cpu_total_compute: 2000, options: { "driver.allowlist": "raw_exec" } } };
export const pool = (args: any) => ({
  type: "NodePool",
  stepTimeoutSec: 120,
  ...(args.nomad && { nomadConfig: CLIENT }),
  ...args,
});

export class Site {
  outputs: Record<string, any> = {};
  extra: object = {};
  private readonly apis: Api[] = [];

  private constructor(
    readonly stack: TestStack,
    readonly components: Record<string, any>,
    readonly platform: { directory: string; basePort: number },
  ) {}

  /** Declares the components without creating them. They are destroyed when the test ends. */
  static async declare(context: TestContext, components: Record<string, any>, env = {}, name = "test") {
    const stack = await TestStack.create(join(__dirname, "program.cjs"), env, { name });
    // Under root, workers run as nobody.
    chmodSync(stack.directory, 0o711);
    const site = new Site(stack, components, {
      directory: join(stack.directory, "machines"),
      basePort: await reservePorts(context, "site"),
    });
    context.onTestFinished(async () => {
      if (context.task.result?.state === "fail") site.printErrors();
      await Promise.all(site.apis.map((api) => api.close()));
      await stack.dispose();
    }, 240_000);
    return site;
  }

  private args(change: Record<string, any>) {
    const components = { ...this.components };
    for (const [name, args] of Object.entries(change)) {
      if (args) components[name] = { ...components[name], ...args };
      else delete components[name];
    }
    return { platform: this.platform, components, ...this.extra };
  }

  /** The change stays in the program. `null` removes a component. */
  async up(change: Record<string, any> = {}, settings?: RunOptions) {
    const args = this.args(change);
    const outcome = await this.stack.up(args, settings);
    for (const name of Object.keys(this.components)) delete this.components[name];
    Object.assign(this.components, args.components);
    this.outputs = outcome.outputs;
    return outcome;
  }

  /** The change is reverted afterwards. */
  attempt(operation: "up" | "preview", change: Record<string, any> = {}, settings?: RunOptions) {
    return this.stack.run(operation, this.args(change), settings);
  }

  /** Calls a cluster with its admin token, or another. */
  caller(name: string) {
    const { connection } = this.outputs[name];
    const api = new Api(connection.system, connection);
    this.apis.push(api);
    return (method: "GET" | "PUT" | "DELETE", path: string, body?: unknown, token?: string) =>
      api.call(connection.address, method, path, body, token);
  }

  workers(name: string): string[] {
    return this.outputs[name].workers.map((worker: any) => worker.name);
  }

  /** The folder of a server that is running. */
  serverHome(member: string) {
    return this.agents().find(({ home }) => home.endsWith(`/${member}`))!.home;
  }

  /** Kills these servers, and deletes their data. */
  async wipe(...members: string[]) {
    const homes = members.map((member) => this.serverHome(member));
    const running = () => this.agents().filter(({ home }) => homes.includes(home));
    for (const { pid } of running()) process.kill(pid, "SIGKILL");
    await expect.poll(running, { timeout: 10_000 }).toEqual([]);
    for (const home of homes) rmSync(join(home, "data"), { recursive: true, maxRetries: 5 });
  }

  workerHome(worker: string) {
    return join(this.platform.directory, worker.replace(/-\w+$/, ""), worker);
  }

  /** The text of every configuration file and key that a worker's agents hold, by `program/file`. */
  workerFiles(worker: string): Record<string, string> {
    const home = this.workerHome(worker);
    const programs = readdirSync(home).filter((entry) => statSync(join(home, entry)).isDirectory());
    return Object.fromEntries(
      programs.flatMap((program) =>
        readdirSync(join(home, program, "config")).map((file) => [
          `${program}/${file}`,
          readFileSync(join(home, program, "config", file), "utf8"),
        ]),
      ),
    );
  }

  private printErrors() {
    for (const { home } of this.agents()) {
      const log = readdirSync(home).find((file) => /^\w+\.log$/.test(file));
      if (!log) continue;
      const lines = readFileSync(join(home, log), "utf8").match(/.*\[(ERROR|WARN)\].*/g) ?? [];
      console.log([home, ...lines.slice(-8)].join("\n"));
    }
  }

  /** The agents that run below this site's folder. */
  agents() {
    return readdirSync("/proc")
      .filter(Number)
      .flatMap((pid) => {
        try {
          const home = /\0agent\0-config(?:-dir)?=(.*)\/config\0/.exec(
            readFileSync(`/proc/${pid}/cmdline`, "utf8"),
          )?.[1];
          return home?.startsWith(this.platform.directory)
            ? [{ pid: Number(pid), home, uid: statSync(`/proc/${pid}`).uid }]
            : [];
        } catch {
          return [];
        }
      });
  }
}

/** A component's row. A step for another cluster, as in a handover, starts with that one's label. */
const ROW =
  /^[ +~-]{4}quorum:index:\w+ (\S+) (?:running|(?:creat|updat|delet)(?:ing|ed|e)(?: \([\d.]+s\))?)? *(?:([a-z][\w-]*): )?((?:add|drain|retire|restart|done)\b.*?)(?: \([\d.]+ s\))? *$/gm;

/** What the rollouts printed, as `name: step`, without waits. */
export function actions(text: string) {
  const latest = new Map<string, string>();
  return [...text.matchAll(ROW)].flatMap(([, row, other, step]) => {
    const line = `${other ?? row}: ${step}`;
    // Pulumi repeats a row's latest message when its status changes.
    const repeated = latest.get(row) === line;
    latest.set(row, line);
    return repeated || other === "plan" ? [] : [line];
  });
}
