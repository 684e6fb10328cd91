/** The parts that the instances' scripts share. */
import { quote } from "shlex";
import { HASHICORP_KEY } from "../../../rollout/signing-keys";
import { autoJoin, CLUSTER_TAG, HOME, parameterName, SETUP_FILE } from "../layout";
import type { Source } from "./service";
import { VERIFY } from "./signature";

/** Begins every script. `call` takes a service, an operation and its request as JSON; `ask`, a path in instance metadata. */
export function header({ region }: Source, variables: string = ""): string {
  return `#!/bin/bash
set -euo pipefail
umask 027
# systemd sets the service's own, from which root's tools must read no settings.
export HOME=/root
region=${quote(region)}
${variables}cd ${HOME}

fail() {
  echo "$*" >&2
  exit 1
}
get() { curl --fail --silent --show-error --connect-timeout 10 --retry 5 "$@"; }
call() { aws "$1" "$2" --region "$region" --output json --cli-input-json "$3"; }
metadata=\${AWS_EC2_METADATA_SERVICE_ENDPOINT:-http://169.254.169.254}
metadata=\${metadata%/}/latest
ask() {
  get --noproxy '*' -X PUT -H 'X-aws-ec2-metadata-token-ttl-seconds: 60' "$metadata/api/token" |
    sed 's/^/X-aws-ec2-metadata-token: /' | get --noproxy '*' -H @- "$metadata/meta-data/$1"
}
instance=$(ask instance-id)
`;
}

/**
 * Begins the script that runs before each start of a program, and which ends with `PREPARED`. With `founding`,
 * `fetch` reads the genesis record too.
 */
export function preamble(name: string, boot: Source, placement: string, founding: boolean): string {
  const variables = `name=${quote(name)}
version=${quote(boot.version)}
release=${quote(`${boot.releasesUrl}/${boot.folder}`)}
archive=${quote(boot.archive)}
checksum=${quote(boot.checksum ?? "")}
config=${quote(parameterName(boot.group, "config"))}
secrets=${quote(parameterName(boot.group, "secrets"))}
${founding ? `genesis=${quote(parameterName(boot.group, "genesis"))}\n` : ""}placement=${quote(placement)}
`;
  const names = [
    `$config:${boot.configVersion}`,
    `$secrets:${boot.secretsVersion}`,
    ...(founding ? ["$genesis"] : []),
  ];
  return `${header(boot, variables)}work=$(mktemp -d "$PWD/work.XXXXXX")
trap 'rm -rf "$work"' EXIT
prepared=prepared-$name-$instance
primary=$(ask local-ipv4)
member=$instance address=$primary

value() { jq -r --arg name "$1" '.Parameters[] | select(.Name == $name) | .Value' "$work/reply"; }
fetch() {
  aws ssm get-parameters --region "$region" --with-decryption --output json --names "${names.join('" "')}" >"$work/reply" &&
    [ -n "$(value "$config")" ] && [ -n "$(value "$secrets")" ] || return
  [ "$({ value "$config" && value "$secrets"; } | sha256sum)" != '${boot.digest}  -' ] || return 0
  [ -f "$prepared" ] || fail "the parameters are not those of this launch template; run pulumi up --refresh"
  return 1
}
# The addresses of a group's instances as the inside of a JSON list, without our own unless it is the only one.
addresses() {
  call ec2 describe-instances '{"Filters": [{"Name": "tag:${CLUSTER_TAG}", "Values": ["'"$1"'"]},
    {"Name": "instance-state-name", "Values": ["pending", "running"]}]}' |
    jq -er --arg own "$primary" --arg port "\${2:-}" '[.Reservations[].Instances[].PrivateIpAddress | strings] |
      first(. - [$own], . | select(length > 0)) | map(. + $port) | join("\\",\\"")'
}
`;
}

export const PREPARED = `touch "$prepared"\n`;

/** Fills in the markers of a placement, and writes it. */
export function writePlacement(path: string): string {
  return `placement=\${placement//@MEMBER@/$member}
printf '%s\\n' "\${placement//@ADDRESS@/$address}" >${path}
`;
}

/**
 * Puts addresses in place of each cloud auto-join string in these folders. Some programs look only at an endpoint
 * that many regions lack, all ask again every few seconds, and all would need the instance's role. It comes last,
 * so that of any two that start, the later one knows the earlier.
 */
export function resolveJoins(folders: string[], otherwise: string): string {
  return `query='${autoJoin("([a-z0-9-]+)", "([a-z0-9-]+)")}'
for file in ${folders.map((folder) => `${folder}/*.json`).join(" ")}; do
  [ -f "$file" ] || continue
  text=$(<"$file")
  while [[ $text =~ $query ]]; do
    found=$(region=\${BASH_REMATCH[1]} addresses "\${BASH_REMATCH[2]}") || { ${otherwise}; }
    text=\${text//"\${BASH_REMATCH[0]}"/"$found"}
    printf '%s\\n' "$text" >"$file"
  done
done
`;
}

/** The user of this name may have another ID than on the instance before. */
export function ownData(owner: string, mode: number): string {
  return `[ ! -d "$data" ] || [ "$(stat -c %U:%G "$data")" = ${owner}:${owner} ] || chown -Rh ${owner}:${owner} "$data"
install -d -m ${mode} -o ${owner} -g ${owner} "$data"
`;
}

/** Writes out the fetched files whose path passes this jq filter. */
export function unpack(filter: string): string {
  return `{ value "$config" | base64 -d && value "$secrets" | base64 -d; } | gunzip |
      jq -r 'to_entries[] | select(.key | ${filter}) | "\\(.key) \\(.value | @base64)"' |
      while read -r path text; do base64 -d <<<"$text" >"$path"; done`;
}

export const RUN_SETUP = `if [ ! -f "$prepared" ] && [ -f ${SETUP_FILE} ]; then
  (umask 022 && cd / && bash ${HOME}/${SETUP_FILE}) || fail "setupScript failed with status $?"
fi
`;

export const INSTALL_PROGRAM = `is_wanted() { [[ $("$1" version 2>/dev/null) =~ ^[A-Za-z]+\\ v([^[:space:]]+) && \${BASH_REMATCH[1]} == "$version" ]]; }
if ! is_wanted "/usr/local/bin/$name"; then
  if is_wanted "/usr/bin/$name"; then
    ln -sf "/usr/bin/$name" "/usr/local/bin/$name"
  else
    get --location --proto '=https' -o "$work/archive" "$release/$archive" || fail "cannot download $release/$archive"
    if [ -z "$checksum" ]; then
      sums=$release/\${name}_\${version}_SHA256SUMS
      get --location --proto '=https' -o "$work/sums" "$sums" || fail "cannot download $sums"
      get --location --proto '=https' -o "$work/signature" "$sums.${HASHICORP_KEY.fingerprint.slice(-8)}.sig" ||
        fail "cannot download the signature of $sums; add it to the mirror, or set checksums"
      ${VERIFY} "$work/sums" "$work/signature" || fail "$sums is not signed by HashiCorp"
      checksum=$(awk -v file="$archive" '$2 == file { print $1 }' "$work/sums")
    fi
    actual=$(sha256sum <"$work/archive")
    [ "\${actual%% *}" = "$checksum" ] || fail "$archive has the checksum \${actual%% *}, not \${checksum:-one that is listed}"
    unzip -q "$work/archive" "$name" -d "$work"
    install -m 755 "$work/$name" "/usr/local/bin/$name"
    is_wanted "/usr/local/bin/$name" || fail "$archive does not hold a $name $version that runs here"
  fi
fi
`;
