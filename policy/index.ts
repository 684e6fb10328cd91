/** The entry point that `pulumi --policy-pack` runs. */
import { setFlagsFromString } from "node:v8";
import { PolicyPack } from "@pulumi/policy";
import { createPolicies } from "./pack";

// The SDK copies each resource once for each policy. By default, V8 lets that garbage grow the heap fourfold.
setFlagsFromString("--heap-growing-percent=10");

new PolicyPack("pulumi-quorum", { policies: createPolicies() });
