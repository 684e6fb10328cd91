/** The contract between a cluster component and a system, in the user's Pulumi program. */
import type * as z from "zod";
import type { VersionTable } from "../rules/version";
import type { Placement, SystemProfile } from "./platform";

/** The settings that every cluster has, and that shape what its servers run with. */
export interface CommonSettings {
  version: string;
  tls: boolean;
  acl: boolean;
  gossipEncryption: boolean;
  /** Whether the user gave a licence. */
  licensed: boolean;
}

export interface Secrets {
  gossipKey: string;
  token: string;
  recoveryToken: string;
}

/** The names of files in `Placement.secretsDir`. */
export const SECRET_FILES = {
  ca: "ca.pem",
  certificate: "server.pem",
  key: "server-key.pem",
  license: "license.hclic",
  config: "40-secrets.json",
};

/** The same for a client agent, whose certificate no server accepts as a server's. */
export const CLIENT_FILES = { ...SECRET_FILES, certificate: "client.pem", key: "client-key.pem" };

export type SettingsOf<Shape extends z.ZodRawShape> = CommonSettings & z.output<z.ZodObject<Shape>>;

export interface System<Settings extends CommonSettings = CommonSettings> {
  profile: SystemProfile;
  versions: VersionTable;
  /** The arguments that only this system has. */
  shape: z.ZodRawShape;
  /** Dotted keys that `config` must not set, each with what to do instead. */
  ownedKeys: Record<string, string>;
  /** Dotted keys that a cluster reads only when it is founded. */
  bootstrapKeys: string[];
  /** What is wrong with this combination of settings. */
  problems(settings: Settings): string[];
  /** Arguments that cannot change once the cluster exists. They also go into its `connection`. */
  fixed(settings: Settings): Record<string, string>;
  /** The name that every server's certificate carries, and that callers verify. */
  serverName(settings: Settings): string;
  agentConfig(settings: Settings): object;
  secretConfig(settings: Settings, secrets: Secrets): object;
  placementConfig(settings: Settings, placement: Placement): object;
  /** Becomes `DriverOptions.settings`. */
  driverSettings(settings: Settings): object;
}
