/** The `local` stack: Consul and Nomad servers as processes on this machine. */
import { resolve } from "node:path";
import * as pulumi from "@pulumi/pulumi";
import { local } from "../components/platforms/local";
import { declareClusters } from "./clusters";

export function program(): Record<string, unknown> {
  // This file runs from dist/stacks, and the working directory depends on how Pulumi was started.
  const directory = resolve(__dirname, "../../.quorum");
  return declareClusters(local({ directory, basePort: new pulumi.Config().get("basePort") }));
}
