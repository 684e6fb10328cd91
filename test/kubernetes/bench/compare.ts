/** Measures a config change and 3 to 5 for each subject in turn, and prints a table and the targets. */
import { availableParallelism, loadavg } from "node:os";
import { afterAll, expect, test } from "vitest";
import versions from "../lab/versions.json";
import { Deployment } from "../support/deployment";
import { Namespace } from "../support/namespace";
import { type Target, whileWriting } from "../support/pod-writer";
import { install } from "./chart";

const CHANGES = {
  "config change": { servers: 3, logLevel: "warn" },
  "3 to 5": { servers: 5, logLevel: "warn" },
};
const START = { servers: 3, logLevel: "info" };

interface Row {
  subject: string;
  change: string;
  restarted: number;
  failed: number;
  writes: number;
  gapSec: number;
  totalSec: number;
  load: number;
}

const rows: Row[] = [];

async function measure(
  subject: string,
  namespace: Namespace,
  target: Target,
  apply: (values: typeof START) => Promise<unknown>,
) {
  for (const [change, values] of Object.entries(CHANGES)) {
    const before = await namespace.lives();
    const { result: totalSec, writes } = await whileWriting(
      namespace,
      { ...target, intervalMs: 50 },
      async () => {
        const start = performance.now();
        await apply(values);
        return (performance.now() - start) / 1000;
      },
    );
    const after = await namespace.lives();
    expect(after).toHaveLength(values.servers);
    const failed = writes.failures.length;
    rows.push({
      subject,
      change,
      restarted: before.filter((life) => !after.includes(life)).length,
      failed,
      writes: failed + writes.acknowledged.length,
      gapSec: writes.longestGapMs / 1000,
      totalSec,
      load: loadavg()[0],
    });
    if (failed > 0) console.log(`${subject}, ${change}, first failure: ${writes.failures[0]}`);
  }
}

// Like the baselines, these run without TLS and ACLs, and with autopilot's default timing.
test.for(["consul", "nomad"] as const)("pulumi-quorum, %s", async (system) => {
  const deployment = await Deployment.create(system, {
    version: versions[system].at(-1),
    tls: false,
    acl: false,
  });
  const apply = ({ servers, logLevel }: typeof START) =>
    deployment.up({ servers, config: { log_level: logLevel } });
  try {
    await apply(START);
    await measure(
      `pulumi-quorum, ${system}`,
      deployment.namespace,
      { ...(deployment.outputs as any), system },
      apply,
    );
  } finally {
    await deployment.dispose();
  }
  expect(rows.filter(({ subject }) => subject.endsWith(system))).toHaveLength(2);
});

// The two baselines mostly wait, so they run side by side.
test.concurrent.for(["on", "off"])("chart, leave %s", async (leave) => {
  const namespace = await new Namespace().create();
  const fixed = { version: versions.consul[0], leaveOnTerminate: leave === "on" };
  const apply = (values: typeof START) => install(namespace, { ...fixed, ...values });
  try {
    await apply(START);
    const target = {
      system: "consul" as const,
      address: `http://api.${namespace.name}.svc:8500`,
      token: "",
      caCertificate: "",
    };
    await measure(`chart, leave ${leave}`, namespace, target, apply);
  } finally {
    await namespace.remove();
  }
  expect(rows.filter(({ subject }) => subject.endsWith(leave))).toHaveLength(2);
});

afterAll(() => {
  console.log(`\n${availableParallelism()} cores`);
  console.log(
    "| Change | Subject | Pods restarted | Failed writes | Longest gap, s | Total, s | Load average |",
  );
  for (const row of rows.toSorted((a, b) => a.change.localeCompare(b.change))) {
    const figures = [
      row.restarted,
      `${row.failed} of ${row.writes}`,
      row.gapSec.toFixed(1),
      row.totalSec.toFixed(0),
      row.load.toFixed(1),
    ];
    console.log(`| ${[row.change, row.subject, ...figures].join(" | ")} |`);
  }
  if (rows.length < 8) return;
  const select = (subject: string, change = "") =>
    rows.filter((row) => row.subject.startsWith(subject) && row.change.startsWith(change));
  const beats = (ours: Row, key: "failed" | "totalSec") =>
    select("chart", ours.change).every((theirs) => ours[key] <= theirs[key]);
  const targets = {
    "no restart and no failed write in the resize": select("pulumi-quorum", "3 to 5").every(
      (row) => row.restarted + row.failed === 0,
    ),
    "no failed write in a rollout with leadership transfer":
      select("pulumi-quorum, nomad", "config")[0].failed === 0,
    "never more failed writes than either baseline": select("pulumi-quorum, consul").every((row) =>
      beats(row, "failed"),
    ),
    "the resize done sooner than in both": beats(select("pulumi-quorum, consul", "3 to 5")[0], "totalSec"),
  };
  for (const [target, met] of Object.entries(targets)) console.log(`${met ? "met" : "MISSED"}: ${target}`);
});
