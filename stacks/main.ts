/** The program behind `pulumi up`. The stack's name picks the platform, unless the config key `platform` does. */
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import * as pulumi from "@pulumi/pulumi";

const PLATFORMS = ["local", "kubernetes", "aws"];

export = async (): Promise<Record<string, unknown>> => {
  const platform = (new pulumi.Config().get("platform") ?? pulumi.getStack()).trim().toLowerCase();
  if (!PLATFORMS.includes(platform)) {
    throw new pulumi.RunError(
      `"${platform}" is not a platform; set the config key platform to ${PLATFORMS.join(", ")}`,
    );
  }
  if (platform !== "local" && existsSync(resolve(__dirname, "../../node_modules/.local-only")))
    throw new pulumi.RunError(`npm start installed no SDK for ${platform}; run: npm run setup`);
  return require(`./${platform}`).program();
};
