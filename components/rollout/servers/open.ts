/** How the guard and the rollout reach a cluster from their stored inputs. */
import { digest } from "../../model/digest";
import { FatalError } from "../../model/errors";
import type { Goal } from "../../model/observation";
import { stopRequested } from "../../resources/engine";
import type { Keyring } from "../../resources/keyring";
import type { Access, ServerBackend, ServerBackendOptions } from "../backend";
import type { Driver, DriverOptions } from "../driver";
import { concealing, outputFor } from "../output";
import { secretsOf } from "../secrets";
import type { Snapshots } from "../snapshots/snapshots";
import type { SnapshotSettings } from "../snapshots/store";
import { type LoopOptions, withLease } from "./loop";
import type { Session } from "./session";

/** Supplied by the provider's entry point, which alone knows the platforms and systems. */
export interface Runtime {
  servers(platform: string, options: ServerBackendOptions): Promise<ServerBackend>;
  driver(system: string, options: DriverOptions): Promise<Driver>;
  /** Throws when the Pulumi engine is gone. */
  checkEngine(): Promise<void>;
}

/** The inputs that both resources have. */
export interface ClusterInputs extends Pick<Goal, "recover" | "fromSnapshot"> {
  label: string;
  system: string;
  platform: string;
  location: Record<string, unknown>;
  access: Access;
  settings: object;
  version: string;
  servers: number;
}

export interface SessionInputs extends ClusterInputs, Pick<DriverOptions, "newToken"> {
  revision: string;
  pauseAfter?: number;
  template?: unknown;
  keyring?: Keyring;
  /** `DriverOptions.keyring`. */
  rotating?: Keyring;
  formed: boolean;
  snapshots?: SnapshotSettings;
  /** `ca` is the digest of the present CA. */
  trust?: Goal["trust"] & { ca: string };
}

/** For work that calls no member. */
export const NO_ACCESS: Access = { secrets: { token: "", recoveryToken: "" } };

/** A server's log may quote its configuration, so no message or error of `work` shows the cluster's secrets. */
export function withSession<Result>(
  runtime: Runtime,
  inputs: SessionInputs,
  work: (session: Session) => Promise<Result>,
): Promise<Result> {
  const { key = "", retired = [] } = inputs.keyring ?? {};
  return concealing([...secretsOf(inputs.access), key, ...retired], () => openSession(runtime, inputs, work));
}

async function openSession<Result>(
  runtime: Runtime,
  inputs: SessionInputs,
  work: (session: Session) => Promise<Result>,
): Promise<Result> {
  const { location, template, access, settings, servers, formed, newToken, snapshots, trust } = inputs;
  const options = { location, template, access, formed: formed && !inputs.recover };
  const backend = await runtime.servers(inputs.platform, options);
  let opened: Promise<Snapshots> | undefined;
  try {
    const driver = await runtime.driver(inputs.system, {
      backend,
      access,
      servers,
      formed,
      settings,
      keyring: inputs.rotating,
      newToken,
      newCa: trust?.earlier.length ? trust.ca : undefined,
    });
    const schedule = snapshots?.everyMinutes ? digest([snapshots, access]) : undefined;
    const goal: Goal = {
      servers,
      version: inputs.version,
      revision: inputs.revision,
      pauseAfter: inputs.pauseAfter,
      formed,
      replacement: backend.replacement,
      checksPrograms: backend.checksPrograms,
      versions: driver.versions,
      traits: driver.traits,
      snapshots: driver.snapshotTool && { beforeUpgrade: snapshots?.beforeUpgrade ?? false, schedule },
      recover: inputs.recover,
      fromSnapshot: inputs.fromSnapshot,
      trust,
    };
    const open = (): Promise<Snapshots> => (opened ??= openSnapshots(backend, driver));
    return await work({ backend, driver, goal, snapshotSettings: snapshots, snapshots: open });
  } finally {
    await opened?.then(({ store }) => store.close()).catch(() => undefined);
    await backend.close();
  }
}

async function openSnapshots(backend: ServerBackend, { snapshotTool, versions }: Driver): Promise<Snapshots> {
  if (!snapshotTool) throw new FatalError(`${versions.title} has no snapshots`);
  const { Snapshots } = await import("../snapshots/snapshots.js");
  return new Snapshots(await backend.store(snapshotTool), snapshotTool, versions);
}

/** For lines that stay in the output. */
export function printer({ label }: Pick<ClusterInputs, "label">): (line: string) => void {
  return outputFor(label).note;
}

const TEARDOWN_WAIT_MS = 120_000;

/** Ends a cluster or a pool, once any rollout that is still at work there has let go. */
export function tearDown(
  backend: Pick<ServerBackend, "lease" | "pollMs" | "teardown">,
  inputs: { label: string; deleteData: boolean },
): Promise<void> {
  return withLease(backend, { stepTimeoutMs: TEARDOWN_WAIT_MS, log: outputFor(inputs.label).status }, () =>
    backend.teardown(inputs),
  );
}

export function loopOptions(
  { checkEngine }: Pick<Runtime, "checkEngine">,
  inputs: { label: string; stepTimeoutSec: number },
): LoopOptions {
  const { status, note } = outputFor(inputs.label);
  const stepTimeoutMs = inputs.stepTimeoutSec * 1000;
  return { stepTimeoutMs, log: status, note, checkCaller: checkEngine, stopRequested };
}
