/** Takes each subject through the changes, three times over, and prints the medians and the targets. */
import { availableParallelism, loadavg } from "node:os";
import { afterAll, expect, test } from "vitest";
import versions from "../lab/versions.json";
import { Deployment } from "../support/deployment";
import { eventually, Namespace, NODES } from "../support/namespace";
import { type Target, whileWriting } from "../support/pod-writer";
import { install } from "./chart";

const ROUNDS = 3;
const CHANGES = ["config", "drain", "3 to 5", "5 to 3"] as const;
const BASELINE = "chart";

interface Subject {
  name: string;
  namespace: Namespace;
  target: Target;
  /** Resolves once the cluster has these values. */
  apply(values: { servers: number; logLevel: string }): Promise<unknown>;
  /** Resolves once every member of a drained cluster is back. */
  settle(logLevel: string): Promise<unknown>;
}

interface Run {
  subject: string;
  change: string;
  restarted: number;
  failures: string[];
  writes: number;
  gapSec: number;
  totalSec: number;
}

const runs: Run[] = [];
const loads: number[] = [];

async function measure({ name, namespace, target, apply, settle }: Subject) {
  for (let round = 0; round < ROUNDS; round++) {
    const logLevel = round % 2 ? "info" : "warn";
    const work = {
      config: () => apply({ servers: 3, logLevel }),
      async drain() {
        for (const node of NODES) await namespace.drain(node);
        await settle(logLevel);
      },
      "3 to 5": () => apply({ servers: 5, logLevel }),
      "5 to 3": () => apply({ servers: 3, logLevel }),
    };
    for (const change of CHANGES) {
      const before = (await namespace.lives()).slice(0, 3);
      const { result: totalSec, writes } = await whileWriting(
        namespace,
        { ...target, intervalMs: 50 },
        async () => {
          const start = performance.now();
          await work[change]();
          return (performance.now() - start) / 1000;
        },
      );
      const after = await namespace.lives();
      const { failures, acknowledged, longestGapMs } = writes;
      const restarted = before.filter((life) => !after.includes(life)).length;
      const all = failures.length + acknowledged.length;
      runs.push({
        subject: name,
        change,
        restarted,
        failures,
        writes: all,
        gapSec: longestGapMs / 1000,
        totalSec,
      });
      loads.push(loadavg()[0]);
      console.log(
        `${name}, ${change}: ${failures.length} of ${all} failed in ${totalSec.toFixed(0)} s`,
        ...failures.slice(0, 3),
      );
    }
  }
}

const runsOf = (subject: string, change = "") =>
  runs.filter((run) => run.subject === subject && run.change.startsWith(change));

// Like the baseline, these run without TLS and ACLs, and with autopilot's default timing.
test.for(["consul", "nomad"] as const)("pulumi-quorum, %s", async (system, context) => {
  const platform = { zoneSpread: "required", drainSec: undefined };
  const cluster = await Deployment.create(system, {
    version: versions[system].at(-1),
    tls: false,
    acl: false,
    platform,
  });
  context.onTestFinished(() => cluster.dispose(), 300_000);
  const { namespace } = cluster;
  const apply: Subject["apply"] = ({ servers, logLevel }) =>
    cluster.up({ servers, config: { log_level: logLevel } });
  const settle = () =>
    eventually(async () =>
      expect((await namespace.get("statefulset", cluster.name)).status.readyReplicas).toBe(3),
    );
  await apply({ servers: 3, logLevel: "info" });
  await measure({ name: system, namespace, target: { ...(cluster.outputs as any), system }, apply, settle });
  expect(runsOf(system)).toHaveLength(ROUNDS * CHANGES.length);
});

test("the chart", async (context) => {
  const namespace = await new Namespace().create();
  context.onTestFinished(() => namespace.remove(), 300_000);
  const apply: Subject["apply"] = (values) =>
    install(namespace, { version: versions.consul.at(-1)!, ...values });
  const target = {
    system: "consul",
    address: `http://api.${namespace.name}.svc:8500`,
    token: "",
    caCertificate: "",
  } as const;
  await apply({ servers: 3, logLevel: "info" });
  await measure({
    name: BASELINE,
    namespace,
    target,
    apply,
    settle: (logLevel) => apply({ servers: 3, logLevel }),
  });
  expect(runsOf(BASELINE)).toHaveLength(ROUNDS * CHANGES.length);
});

function median(values: number[]) {
  return values.toSorted((a, b) => a - b)[values.length >> 1];
}

const failed = (subject: string, change: string, counts = (_: string) => true) =>
  median(runsOf(subject, change).map(({ failures }) => failures.filter(counts).length));

afterAll(() => {
  console.log(`\n${availableParallelism()} cores, median load average ${median(loads)?.toFixed(1)}`);
  console.log("| Change | Subject | Pods restarted | Failed writes | Each run | Longest gap, s | Total, s |");
  for (const change of CHANGES) {
    for (const subject of new Set(runs.map((run) => run.subject))) {
      const own = runsOf(subject, change);
      const of = (key: "restarted" | "writes" | "gapSec" | "totalSec") => median(own.map((run) => run[key]));
      const each = own.map(({ failures }) => failures.length).join(", ");
      const cells = [
        of("restarted"),
        `${failed(subject, change)} of ${of("writes")}`,
        each,
        of("gapSec")?.toFixed(1),
        of("totalSec")?.toFixed(0),
      ];
      console.log(`| ${[change, subject, ...cells].join(" | ")} |`);
    }
  }
  if (runs.length < 3 * ROUNDS * CHANGES.length) return;
  const targets = [
    ...["consul", "nomad"].flatMap((system) =>
      ["3 to 5", "5 to 3"].map((change) => [
        `${system}, ${change}: no failed write`,
        failed(system, change) === 0,
      ]),
    ),
    ...["config", "drain"].flatMap((change) => [
      [
        `nomad, ${change}: no failed write outside a leadership transfer`,
        failed("nomad", change, (text) => !/leadership/i.test(text)) === 0,
      ],
      [
        `consul, ${change}: at most a tenth of the baseline's failed writes`,
        failed("consul", change) <= failed(BASELINE, change) / 10,
      ],
    ]),
  ];
  for (const [target, met] of targets) console.log(`${met ? "met" : "MISSED"}: ${target}`);
});
