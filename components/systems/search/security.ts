/** TLS and the first user, in each product's terms. */
import { createHash } from "node:crypto";
import type * as Yaml from "yaml";
import type { Secrets } from "../../arguments/system";
import { type Files, SECRET_FILES } from "../../model/files";
import { PLUGIN_PREFIX } from "./start-script";
import type { Product } from "./versions";

/** Settings by their dotted keys. */
export type NodeSettings = Record<string, string | boolean | string[]>;

/** The node attribute that holds the digest of the CA from which a data node got its certificate. */
export const CA_ATTRIBUTE = "quorum_ca";

export const USERNAME = "admin";

/** The names in the certificates of the masters, of other nodes, and of OpenSearch's super admin. */
export const NAMES = { server: "server.search", node: "node.search", admin: "admin.search" };

/** The password is random, so a slower hash would protect nothing. */
const BCRYPT_COST = "06";

/**
 * Paths are relative to the node's configuration directory. Members share one certificate and get their
 * addresses later, so between nodes the issuer is checked, and on OpenSearch the name too, but not the address.
 */
export function securitySettings(product: Product, tls: boolean): NodeSettings {
  const { ca, certificate, key } = SECRET_FILES;
  const both = (prefix: string, settings: NodeSettings): NodeSettings =>
    Object.fromEntries(
      ["transport", "http"].flatMap((layer) =>
        Object.entries(settings).map(([name, value]) => [`${prefix.replace("*", layer)}.${name}`, value]),
      ),
    );
  if (product === "elasticsearch") {
    return {
      "xpack.security.enabled": tls,
      ...(tls && {
        ...both("xpack.security.*.ssl", { enabled: true, key, certificate, certificate_authorities: [ca] }),
        "xpack.security.transport.ssl.verification_mode": "certificate",
      }),
    };
  }
  if (!tls) return {};
  return {
    ...both("plugins.security.ssl.*", {
      pemkey_filepath: key,
      pemcert_filepath: certificate,
      pemtrustedcas_filepath: ca,
    }),
    "plugins.security.ssl.http.enabled": true,
    "plugins.security.ssl.transport.enforce_hostname_verification": false,
    "plugins.security.nodes_dn": [`CN=${NAMES.server}`, `CN=${NAMES.node}`],
    "plugins.security.authcz.admin_dn": [`CN=${NAMES.admin}`],
    "plugins.security.restapi.roles_enabled": ["all_access", "security_rest_api_access"],
  };
}

/** The salt comes from the cluster's secrets: a new one at each update would restart every node. */
export function passwordHash({ token, recoveryToken }: Secrets): string {
  const bcrypt: {
    encodeBase64(bytes: Buffer, length: number): string;
    hashSync(text: string, salt: string): string;
  } = require("bcryptjs");
  const salt = bcrypt.encodeBase64(createHash("sha256").update(recoveryToken).digest(), 16);
  return bcrypt.hashSync(token, `$2a$${BCRYPT_COST}$${salt}`);
}

/** Elasticsearch reads these at every start. OpenSearch loads them once, into an index. */
export function userFiles(product: Product, secrets: Secrets): Files {
  const hash = passwordHash(secrets);
  if (product === "elasticsearch")
    return { users: `${USERNAME}:${hash}\n`, users_roles: `superuser:${USERNAME}\n` };
  const passwords = {
    http_enabled: true,
    order: 0,
    http_authenticator: { type: "basic", challenge: true },
    authentication_backend: { type: "internal" },
  };
  const { stringify }: typeof Yaml = require("yaml");
  const file = (name: string, content: object): Files => ({
    [`${PLUGIN_PREFIX}${name}.yml`]: stringify({
      _meta: { type: name.replace("_", ""), config_version: 2 },
      ...content,
    }),
  });
  return {
    ...file("config", { config: { dynamic: { authc: { passwords } } } }),
    ...file("internal_users", { [USERNAME]: { hash, reserved: true } }),
    ...file("roles_mapping", { all_access: { users: [USERNAME] } }),
  };
}
