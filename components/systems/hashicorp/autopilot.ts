/** Autopilot's settings. Servers read them from a file only at bootstrap, so they are set through the API. */
import type { View } from "../../rollout/driver";
import type { Call } from "./api";
import { durationMs } from "../../model/duration";

export interface AutopilotSettings {
  cleanupDeadServers: boolean;
  lastContactThresholdMs: number;
  maxTrailingLogs: number;
  serverStabilizationTimeSec: number;
}

export const AUTOPILOT_PATH = "/v1/operator/autopilot/configuration";

/** `voting` holds the system's own fields that could keep a server from voting, each with its safe value. */
export async function autopilotTasks(
  call: Call,
  settings: AutopilotSettings,
  servers: number,
  voting: Record<string, unknown>,
): Promise<View["tasks"]> {
  const live = await call<Record<string, unknown>>("GET", AUTOPILOT_PATH);
  const durations = {
    LastContactThreshold: settings.lastContactThresholdMs,
    ServerStabilizationTime: settings.serverStabilizationTimeSec * 1000,
  };
  const plain = {
    CleanupDeadServers: settings.cleanupDeadServers,
    MaxTrailingLogs: settings.maxTrailingLogs,
    // At the full size, autopilot prunes a dead server only once another has taken its place.
    MinQuorum: servers,
    DisableUpgradeMigration: true,
    ...voting,
  };
  const matches =
    // Go leaves some fields out when they are empty.
    Object.entries(plain).every(([key, value]) => (live[key] || undefined) === (value || undefined)) &&
    Object.entries(durations).every(([key, ms]) => Math.round(durationMs(String(live[key]))) === ms);
  if (matches) return [];
  const texts = Object.fromEntries(Object.entries(durations).map(([key, ms]) => [key, `${ms}ms`]));
  const body = { ...live, ...plain, ...texts };
  return [
    {
      description: `configure autopilot, with min_quorum ${servers}`,
      // Lowered early, it would let autopilot prune a member that is only restarting.
      when: Number(live.MinQuorum) > servers ? "last" : "first",
      // A check-and-set would be ignored by each Nomad server that has lost the earlier settings.
      run: () => call("PUT", AUTOPILOT_PATH, { body }),
    },
  ];
}
