/** The arguments that say what a server or an agent runs. */
import * as z from "zod";
import { type AgentConfig, ConfigError, isObject, readAgentConfig, valuesAt } from "../model/agent-config";
import { judgeVersion, normalizeVersion, type VersionTable } from "../model/version";
import { field } from "./fields";
import type { System } from "./system";

export function versionField(table: VersionTable): z.ZodType<string, string | undefined> {
  return field((value, reject) => {
    if (value === undefined)
      return reject(`is missing, and this platform has no default; name a ${table.title} release`);
    const version = typeof value === "string" ? normalizeVersion(value) : undefined;
    if (!version) {
      return reject(
        `is ${JSON.stringify(value)}, which is not one exact release; write three numbers, such as "1.11.3"`,
      );
    }
    const [problem] = judgeVersion(table, version).problems;
    return problem === undefined ? version : reject(problem.replace(/^version /, ""));
  });
}

export function configField({
  ownedKeys,
  readConfig,
}: Pick<System, "ownedKeys" | "readConfig">): z.ZodType<
  AgentConfig,
  string | Record<string, unknown> | undefined
> {
  return field((value = {}, reject) => {
    if (typeof value !== "string" && !isObject(value))
      return reject(`has the wrong type; give an object, or ${readConfig ? "YAML" : "HCL"} or JSON text`);
    try {
      const config = (readConfig ?? readAgentConfig)(value);
      for (const [key, advice] of Object.entries(ownedKeys)) {
        if (valuesAt(config.settings, key).length > 0)
          reject(`sets ${key}, which the component owns; ${advice}`);
      }
      return config;
    } catch (error) {
      if (error instanceof ConfigError) return reject(error.message);
      throw error;
    }
  });
}
