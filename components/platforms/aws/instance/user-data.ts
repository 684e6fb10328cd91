/** The script that sets up a new instance's services, and the parts that their own scripts share. */
import { join, quote } from "shlex";
import { HASHICORP_KEY } from "../../../rollout/signing-keys";
import { BOOT_FILE, dataDir, HOME, parameterName, SETUP_FILE } from "../layout";
import { installVerifier, VERIFY } from "./signature";

/** Where a service gets its program and its files. */
export interface Source {
  group: string;
  region: string;
  version: string;
  /** The release archive's folder below `releasesUrl`, its file name, and its SHA-256 if the user pinned it. */
  folder: string;
  archive: string;
  checksum?: string;
  releasesUrl: string;
  configVersion: number;
  secretsVersion: number;
}

export interface Service {
  name: string;
  /** Whether it runs as a user of its own name. */
  user: boolean;
  /** The script that runs as root before each of its starts. */
  prepare: [path: string, text: string];
  unit: string;
}

/** Sets the variables and functions that the other parts use. With `founding`, `fetch` reads the genesis record too. */
export function preamble(name: string, boot: Source, placement: string, founding: boolean): string {
  return `#!/bin/bash
set -euo pipefail
umask 027
# systemd sets the service's own, from which root's tools must read no settings.
export HOME=/root
name=${quote(name)}
version=${quote(boot.version)}
release=${quote(`${boot.releasesUrl}/${boot.folder}`)}
archive=${quote(boot.archive)}
checksum=${quote(boot.checksum ?? "")}
region=${quote(boot.region)}
config=${quote(parameterName(boot.group, "config"))}
secrets=${quote(parameterName(boot.group, "secrets"))}
${founding ? `genesis=${quote(parameterName(boot.group, "genesis"))}\n` : ""}placement=${quote(placement)}
cd ${HOME}
work=$(mktemp -d "$PWD/work.XXXXXX")
trap 'rm -rf "$work"' EXIT

fail() {
  echo "$*" >&2
  exit 1
}
get() { curl --fail --silent --show-error --connect-timeout 10 --retry 5 "$@"; }
value() { jq -r --arg name "$1" '.Parameters[] | select(.Name == $name) | .Value' "$work/reply"; }
fetch() {
  aws ssm get-parameters --region "$region" --with-decryption --output json \\
    --names "$config:${boot.configVersion}" "$secrets:${boot.secretsVersion}" ${founding ? '"$genesis" ' : ""}>"$work/reply" &&
    [ -n "$(value "$config")" ] && [ -n "$(value "$secrets")" ]
}

metadata=\${AWS_EC2_METADATA_SERVICE_ENDPOINT:-http://169.254.169.254}
metadata=\${metadata%/}/latest
get --noproxy '*' -X PUT -H 'X-aws-ec2-metadata-token-ttl-seconds: 60' "$metadata/api/token" |
  sed 's/^/X-aws-ec2-metadata-token: /' >"$work/header"
instance=$(get --noproxy '*' -H "@$work/header" "$metadata/meta-data/instance-id")
address=$(get --noproxy '*' -H "@$work/header" "$metadata/meta-data/local-ipv4")
data="${dataDir(name, "$instance")}"
`;
}

/** Writes out the fetched files whose path passes this jq filter. */
export function unpack(filter: string): string {
  return `{ value "$config" | base64 -d && value "$secrets" | base64 -d; } | gunzip |
      jq -r 'to_entries[] | select(.key | ${filter}) | "\\(.key) \\(.value | @base64)"' |
      while read -r path text; do base64 -d <<<"$text" >"$path"; done`;
}

export const RUN_SETUP = `if [ ! -d "$data" ] && [ -f ${SETUP_FILE} ]; then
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

export interface Unit {
  name: string;
  role: string;
  env: Record<string, string>;
  prepare: string;
  command: string[];
  /** False for an agent that runs workloads. It is root, and they outlive it. */
  confined: boolean;
  /** The service that starts before it, and stops after it. */
  after?: string;
  /** `SystemProfile.stopStatus`. */
  stopStatus?: number;
}

export function unit({ name, role, env, prepare, command, confined, after, stopStatus }: Unit): string {
  // systemd would expand a % in a value.
  const environment = Object.entries(env).map(
    ([key, value]) => `Environment=${JSON.stringify(`${key}=${value}`).replaceAll("%", "%%")}\n`,
  );
  const limits = confined
    ? "NoNewPrivileges=yes\nProtectSystem=full\nProtectHome=yes\nPrivateTmp=yes"
    : "KillMode=process\nLimitNPROC=infinity\nTasksMax=infinity\nOOMScoreAdjust=-1000";
  return `[Unit]
Description=${name} ${role}
Wants=network-online.target
After=network-online.target${after ? ` ${after}.service` : ""}
StartLimitIntervalSec=0

[Service]
User=${confined ? name : "root"}
Group=${confined ? name : "root"}
${environment.join("")}ExecStartPre=+${prepare}
ExecStart=${join(command)}
${stopStatus ? `SuccessExitStatus=${stopStatus}\n` : ""}Restart=on-failure
RestartSec=5
TimeoutStartSec=15min
LimitNOFILE=65536
${limits}

[Install]
WantedBy=multi-user.target
`;
}

function install({ name, user, prepare: [path, script], unit: text }: Service): string {
  const account = `id ${name} >/dev/null 2>&1 || useradd --system --user-group --home-dir /var/lib/${name} --shell /sbin/nologin ${name}\n`;
  return `${user ? account : ""}
cat >${path} <<'END_OF_FILE'
${script}END_OF_FILE
chmod 700 ${path}

cat >/etc/systemd/system/${name}.service <<'END_OF_FILE'
${text}END_OF_FILE
`;
}

/** It holds no secret and no member count. `keys` are the `keyLines` of the programs' makers. */
export function userData(services: Service[], keys: string[]): string {
  const start = ({ name }: Service): string =>
    `systemctl enable ${name}.service\nsystemctl restart --no-block ${name}.service\n`;
  return `#!/bin/bash
set -euo pipefail
install -d -m 755 ${HOME}
rm -f ${BOOT_FILE}
trap 'echo failed >${BOOT_FILE}' ERR
for tool in aws curl jq systemctl unzip; do
  [ -x "$(command -v "$tool")" ] || { echo "the image lacks $tool" >&2 && false; }
done
${keys.length > 0 ? installVerifier(keys) : ""}${services.map(install).join("")}
systemctl daemon-reload
${services.map(start).join("")}echo 'done' >${BOOT_FILE}
`;
}
