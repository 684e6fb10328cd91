/** The entry point that `pulumi --policy-pack` runs. */
import { setFlagsFromString } from "node:v8";
import { PolicyPack } from "@pulumi/policy";
import { createPolicies } from "./pack";

// The SDK copies each resource once for each policy. By default, V8 lets that garbage grow the heap fourfold,
// and keeps 32 MB for new objects. The first flag limits the growth, and the others shrink that space for good.
setFlagsFromString("--heap-growing-percent=10");
setFlagsFromString("--optimize-for-size");
setFlagsFromString("--semi-space-growth-factor=1");

new PolicyPack("pulumi-quorum", { policies: createPolicies() });
