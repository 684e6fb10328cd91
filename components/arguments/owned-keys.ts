/** What to tell a user whose `config` sets a key that the component owns. */

export const ADVICE = {
  size: "use servers",
  placement: "the platform sets it, so remove it or use the platform's arguments",
  join: "servers find each other by themselves, so remove it",
  leave: "a server that leaves when it stops shrinks the voter set, so remove it",
  vote: "every server must vote, or a rollout would wait for it forever, so remove it",
  serverOnly: "these agents are servers and nothing else, so remove it; a NodePool runs clients",
  autopilot:
    "use autopilot, which is applied through the API; every server must vote, so zones and upgrade migration stay off",
  tls: "use tls and ca",
  gossip: "use gossipKey or gossipEncryption",
  acl: "use acl and token",
  license: "use license",
  federation: "use primary",
};

/** Gives each of the space-separated keys the same advice. */
export function owned(keys: string, advice: string): Record<string, string> {
  return Object.fromEntries(keys.split(/\s+/).map((key) => [key, advice]));
}
