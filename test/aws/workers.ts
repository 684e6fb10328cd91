/** What the tests of node pools share. */
import { CLIENT } from "../agents/site";
import { Api } from "../support/api";

// The emulator has a metadata service of its own, but only the start scripts can be pointed at it.
const options = {
  ...CLIENT.client.options,
  "fingerprint.denylist": "env_aws,env_gce,env_azure,env_digitalocean",
};
export const NOMAD_CLIENT = {
  client: { ...CLIENT.client, options, network_interface: "eth0" },
  plugin: [{ raw_exec: [{ config: [{ enabled: true }] }] }],
};

export const caller = ({ connection }: any) => {
  const api = new Api(connection.system, connection);
  return (method: any, path: string, body?: unknown, token?: string) =>
    api.call(connection.address, method, path, body, token);
};
