/** What a reviewer reads: the state, the cause and the steps, once, under the user's own component. */
import { expect, test } from "vitest";
import { LocalCluster, restarts } from "../local/cluster";

const count = (text: string, part: string) => text.split(part).length - 1;
/** The first such section. The Automation API's error repeats the whole output. */
const diagnostics = (text: string) => /^Diagnostics:.*?(?=^\S)/ms.exec(text)![0];

test("a plan says how the cluster is and why it changes", async (context) => {
  const cluster = await LocalCluster.declare(context, "consul", { config: { log_level: "info" } });
  const founded = await cluster.up();
  expect(founded.text).toMatch(/ConsulCluster \(consul\):\n(.*warning.*\n)* +done \(\d+ s\)\n/);
  expect(founded.text).not.toContain("pulumi:pulumi:Stack (");

  const secret = "0f0e0d0c-1111-4222-8333-abcdefabcdef";
  const config = { log_level: "debug", acl: { tokens: { default: secret } } };
  const changed = await cluster.attempt("preview", { config });
  expect(changed.openings).toEqual([
    "3 of 3 voters healthy; config.log_level info to debug, config.acl.tokens.default added",
  ]);
  expect(count(changed.text, "restart consul-1")).toBe(1);
  expect(changed.text).not.toContain(secret);

  const keys = await cluster.attempt("preview", { rotate: { gossipKey: "1", token: "1" } });
  expect(keys.openings).toEqual(["3 of 3 voters healthy; rotate.gossipKey added, rotate.token added"]);
  expect(keys.plan.slice(0, 2)).toEqual([
    "move every agent to the new gossip key",
    "install the admin token",
  ]);
  expect(keys.plan).toContain("revoke the old admin token");

  const ca = await cluster.attempt("preview", { rotate: { ca: "1" } });
  expect(ca.openings).toEqual(["3 of 3 voters healthy; rotate.ca added"]);
  expect(restarts(ca.plan)).toHaveLength(6);

  const follower = (await cluster.roles())[1]!;
  await cluster.kill(follower);
  const degraded = await cluster.attempt("preview", { servers: 5 });
  expect(degraded.openings).toEqual([`2 of 3 voters healthy, ${follower} is down; servers 3 to 5`]);
  expect(degraded.plan).toContain(`start ${follower}`);

  // An update shows each step as it comes, and not the list again.
  const repaired = await cluster.up();
  expect(count(repaired.text, `start ${follower}`)).toBe(1);

  for (const [change, cause] of [
    [{ datacenter: "other" }, 'datacenter goes from "dc1" to "other"'],
    [{ late: { servers: 4 } }, "servers is 4"],
    [{ server: 5 }, "server is not an argument; did you mean servers?"],
  ] as const) {
    const before = cluster.pids();
    const { ok, text } = await cluster.attempt("up", change);
    expect(ok).toBe(false);
    expect(count(diagnostics(text), cause), text).toBe(1);
    expect(
      diagnostics(text)
        .split("\n\n")
        .find((block) => block.includes(cause)),
    ).toContain("ConsulCluster (consul):");
    expect(text).not.toMatch(/error serializing|arguments-\d/);
    expect(cluster.pids()).toEqual(before);
  }
});
