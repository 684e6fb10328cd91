#!/usr/bin/env node
/** Starts `pulumi-quorum` from its bundle, which loads several times faster than its modules do. */
import { join } from "node:path";
import { runCached } from "./code-cache";

runCached(join(__dirname, "command.bundle.js"));
