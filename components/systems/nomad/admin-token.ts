/** The admin token. Nomad takes a secret of the caller's choosing only at an ACL bootstrap, so each new one is one. */
import type { Machine } from "../../model/machine";
import type { DriverOptions } from "../../rollout/driver";
import { lookUp, type TokenApi } from "../hashicorp/admin-token";

const RESET_FILE = "server/acl-bootstrap-reset";

export function nomadTokens({ backend }: DriverOptions, leader: Machine): TokenApi {
  return {
    isAdmin: ({ Type }) => Type === "management",
    async install(call, BootstrapSecret) {
      const bootstrap = (): Promise<unknown> =>
        call("POST", "/v1/acl/bootstrap", { body: { BootstrapSecret }, token: "" });
      await bootstrap().catch(async (error: Error) => {
        const index = /reset index: (\d+)/.exec(error.message)?.[1] ?? /want (\d+)/.exec(error.message)?.[1];
        if (index === undefined) throw error;
        // A leader that had not yet applied its log only seemed to lack the token.
        if (await lookUp(call, BootstrapSecret)) return;
        // Whoever can write to the leader's disk may bootstrap again. It leaves all other tokens as they are.
        await backend.writeFile(leader, RESET_FILE, index);
        await bootstrap();
      });
    },
    revoke: (call, { AccessorID }) => call("DELETE", `/v1/acl/token/${AccessorID}`),
  };
}
