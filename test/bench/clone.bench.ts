/** `npm run bench:start`: from `git clone` to six running servers, beside the release. Every cache starts empty. */
import { mkdtempSync, rmSync } from "node:fs";
import { loadavg, tmpdir } from "node:os";
import { join } from "node:path";
import { expect, test } from "vitest";
import { reservePorts } from "../support/ports";
import { checkOut, RELEASE } from "../support/release.cjs";
import { processesBelow, Shell, userEnvironment } from "../support/shell";
import { commitAll, commitWorkingTree } from "../support/source";

const RUNS = Number(process.env.QUORUM_RUNS ?? 3);
const SIDES = ["today", "release"] as const;

const median = (values: number[]) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];

/** Seconds until the preview begins, and until `npm start` has ended. */
async function cloneToCluster(source: string, basePort: number) {
  const directory = mkdtempSync(join(tmpdir(), "quorum-clone-"));
  const shell = new Shell(directory, {
    ...userEnvironment(),
    XDG_CACHE_HOME: join(directory, "programs"),
    MAMBA_ROOT_PREFIX: join(directory, "mamba"),
    CONDA_PKGS_DIRS: join(directory, "mamba/pkgs"),
    npm_config_cache: join(directory, "npm"),
  });
  const servers = () => Object.values(processesBelow(directory));
  try {
    const startedAt = performance.now();
    const seconds = () => (performance.now() - startedAt) / 1000;
    const start = shell.start(
      `git clone -q "$1" clone && cd clone && npm start -- basePort=${basePort}`,
      source,
    );
    const installed = await start.shows(/Previewing update/).then(seconds);
    const { code, text } = await start.finished;
    const total = seconds();
    return { installed, total, code, text, servers: servers().length };
  } finally {
    for (const pid of servers()) process.kill(pid, "SIGKILL");
    await expect.poll(servers, { timeout: 10_000 }).toEqual([]);
    rmSync(directory, { recursive: true, force: true, maxRetries: 10 });
  }
}

test("clone to cluster", async (context) => {
  const scratch = mkdtempSync(join(tmpdir(), "quorum-sources-"));
  context.onTestFinished(() => rmSync(scratch, { recursive: true, force: true }));
  const basePort = await reservePorts(context);
  await commitWorkingTree(join(scratch, "today"));
  await checkOut(RELEASE, join(scratch, "release"));
  await commitAll(join(scratch, "release"));

  const runs = { today: [] as any[], release: [] as any[] };
  for (let run = 0; run < RUNS; run++) {
    for (const side of run % 2 ? SIDES.toReversed() : SIDES) {
      const result = await cloneToCluster(join(scratch, side), basePort);
      expect(result, result.text).toMatchObject({ code: 0, servers: 6 });
      runs[side].push(result);
    }
  }

  console.log(`| Median of ${RUNS}, s | Today | Release | Ratio |`);
  const measures = {
    "clone, install and compile": ({ installed }: any) => installed,
    "preview and update": ({ installed, total }: any) => total - installed,
    "clone to cluster": ({ total }: any) => total,
  };
  for (const [name, measure] of Object.entries(measures)) {
    const [today, release] = SIDES.map((side) => median(runs[side].map(measure)));
    console.log(
      `| ${name} | ${today.toFixed(1)} | ${release.toFixed(1)} | ${(today / release).toFixed(2)} |`,
    );
  }
  console.log(`load ${loadavg()[0].toFixed(1)}`);
});
