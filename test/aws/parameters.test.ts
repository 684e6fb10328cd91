/** The lease and the genesis record, on a Parameter Store whose reads lag behind its writes. */
import { setTimeout as sleep } from "node:timers/promises";
import { SSM } from "@aws-sdk/client-ssm";
import { expect, test } from "vitest";
import { Leases } from "../../components/platforms/aws/runtime/lease";
import { RecordStore } from "../../components/platforms/aws/runtime/record-store";
import { ssm as truthful } from "./cloud";

const ssm = new SSM();
const open = { format: 1, phase: "open", founders: 3, config: '{"server":{"bootstrap_expect":3}}' } as const;
const sealed = { format: 1, phase: "sealed", ledVersion: "1.7.3", revision: "a" } as const;

async function take(leases: Leases) {
  for (let tries = 0; tries < 300; tries++) {
    const lease = await leases.take();
    if (lease) return lease;
    await sleep(200);
  }
  throw new Error("the lease never came free");
}

test("of several rollouts that start together, at most one passes a check", async () => {
  const leases = await Promise.all(Array.from({ length: 6 }, () => new Leases(ssm, "/lease/race").take()));
  const checks = await Promise.allSettled(leases.map((lease) => lease?.check() ?? Promise.reject()));
  expect(checks.filter(({ status }) => status === "fulfilled")).toHaveLength(1);
  await Promise.all(leases.map((lease) => lease?.release()));
});

test("a lease is kept while it is renewed, and is free once it is released", async () => {
  const held = await take(new Leases(ssm, "/lease/kept", 3000));
  const rival = new Leases(ssm, "/lease/kept", 8000);
  for (const until = Date.now() + 10_000; Date.now() < until; await sleep(500))
    expect(await rival.take()).toBeUndefined();
  await held.check();
  await held.release();
  await expect(held.check()).rejects.toThrow("lease");
  await (await take(new Leases(ssm, "/lease/kept", 600_000))).release();
});

test("a holder that stops renewing loses the lease, and does not disturb the next one", async () => {
  const frozen = await take(new Leases(ssm, "/lease/expired", 600_000));
  const next = await take(new Leases(ssm, "/lease/expired", 1500));
  await sleep(1000);
  await expect(frozen.check()).rejects.toThrow("another rollout took this cluster's lease");
  await frozen.release();
  await next.check();
  await next.release();
});

test("a record reads back at once, and a sealed one is never opened", async () => {
  const store = new RecordStore(ssm, "/record/life");
  expect(await store.read()).toEqual({ phase: "missing" });
  for (const record of [open, sealed]) {
    await store.write(record);
    expect(await store.read()).toEqual(record);
  }
  await expect(store.write(open)).rejects.toMatchObject({ name: "ParameterAlreadyExists" });
  expect(await store.read()).toEqual(sealed);
});

test("a write that rests on an older record changes nothing, even while reads still give that record", async () => {
  const [stalled, successor] = [new RecordStore(ssm, "/record/race"), new RecordStore(ssm, "/record/race")];
  await stalled.write(sealed, { phase: "missing" });
  const newer = { ...sealed, revision: "b" };
  await truthful.putParameter({
    Name: "/record/race",
    Type: "String",
    Value: JSON.stringify(newer),
    Overwrite: true,
  });
  for (const attempt of ["on a stale read", "on a fresh one"])
    await expect(stalled.write({ ...sealed, stale: [] }, sealed), attempt).rejects.toThrow(
      "has changed since it was read",
    );
  await sleep(1000);
  expect(await successor.read()).toEqual(newer);
  await expect(successor.write(sealed, { phase: "missing" })).rejects.toThrow("has changed");
  await successor.write(sealed, newer);
  expect(await successor.read()).toEqual(sealed);
});

test("a record that someone overwrote is unreadable, not missing", async () => {
  await truthful.putParameter({ Name: "/record/spoiled", Type: "String", Value: "oops" });
  expect(await new RecordStore(truthful, "/record/spoiled").read()).toEqual({ phase: "unreadable" });
});
