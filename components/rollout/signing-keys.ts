/** The public keys with which makers sign their releases, as they publish them. */
import { readFileSync } from "node:fs";
import { join } from "node:path";

function shipped(file: string): string {
  return readFileSync(join(require.resolve("pulumi-quorum/package.json"), "../keys", file), "utf8");
}

export interface SigningKey {
  /** Forty hex digits, to compare with what the maker publishes. */
  fingerprint: string;
  armored: string;
}

/** From hashicorp.com/security. It signs each release's `SHA256SUMS`, and expires in March 2030. */
export const HASHICORP_KEY: SigningKey = {
  fingerprint: "C874011F0AB405110D02105534365D9472D7468F",
  armored: shipped("hashicorp.asc"),
};

/** From artifacts.elastic.co/GPG-KEY-elasticsearch. It signs each archive. */
export const ELASTIC_KEY: SigningKey = {
  fingerprint: "46095ACC8548582C1A2699A9D27D666CD88E42B4",
  armored: shipped("elastic.asc"),
};

/** A key whose signing subkeys are renewed too often to copy. It is fetched, and trusted for its fingerprint. */
export interface PublishedKey {
  fingerprint: string;
  /** Below the maker's download site. */
  path: string;
}

/** How a maker signs. The signature is a file beside the signed one, with this suffix. */
export interface Signer {
  suffix: string;
  keys: (SigningKey | PublishedKey)[];
}

export const HASHICORP_SITE = "https://releases.hashicorp.com";

/** By the maker's download site. */
export const SIGNERS: Record<string, Signer> = {
  // Before May 2021, the plain `.sig` is from a key that has been revoked.
  [HASHICORP_SITE]: { suffix: ".72D7468F.sig", keys: [HASHICORP_KEY] },
  "https://artifacts.elastic.co": { suffix: ".asc", keys: [ELASTIC_KEY] },
  "https://artifacts.opensearch.org": {
    suffix: ".sig",
    keys: [
      // The first signs from 3.0 on.
      { fingerprint: "A8B2D9E04CD51FEF6AA2DB53BA81D99981191457", path: "publickeys/opensearch-release.pgp" },
      { fingerprint: "C5B7498965EFD1C2924BA9D539D319879310D3FC", path: "publickeys/opensearch.pgp" },
    ],
  },
};
