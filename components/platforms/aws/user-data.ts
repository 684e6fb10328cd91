/** The script that turns a new instance into a server. It holds no secret and no member count. */
import { join, quote } from "shlex";
import {
  GENESIS_FILE,
  joinPort,
  PLACEMENT_FILE,
  type Placement,
  type SystemProfile,
} from "../../quorum/platform";
import {
  ACCESS_DIR,
  BOOT_FILE,
  CLUSTER_TAG,
  CONFIG_DIR,
  HOME,
  SECRETS_DIR,
  SETUP_FILE,
  autoJoin,
  dataDir,
  memberName,
  parameterName,
} from "./layout";

export interface Boot {
  system: SystemProfile;
  tls: boolean;
  label: string;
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
  place(placement: Placement): string;
}

const PREPARE = `${HOME}/prepare`;

function placement({ system, tls, label, group, region, place }: Boot): string {
  return place({
    name: memberName(label, "@INSTANCE@"),
    bindAddress: "0.0.0.0",
    advertiseAddress: "@ADDRESS@",
    ports: Object.fromEntries(system.ports(tls).map(({ name, number }) => [name, number])),
    join: [system.joinsByAddress ? "@JOIN@" : autoJoin(region, group)],
    dataDir: dataDir(system.name, "@INSTANCE@"),
    secretsDir: `${HOME}/${SECRETS_DIR}`,
  });
}

const INSTALL_PROGRAM = `is_wanted() { [[ $("$1" version 2>/dev/null) =~ ^[A-Za-z]+\\ v([^[:space:]]+) && \${BASH_REMATCH[1]} == "$version" ]]; }
if ! is_wanted "/usr/local/bin/$name"; then
  if is_wanted "/usr/bin/$name"; then
    ln -sf "/usr/bin/$name" "/usr/local/bin/$name"
  else
    get --location --proto '=https' -o "$work/archive" "$release/$archive" || fail "cannot download $release/$archive"
    [ -n "$checksum" ] || checksum=$(get --location --proto '=https' "$release/\${name}_\${version}_SHA256SUMS" |
      awk -v file="$archive" '$2 == file { print $1 }')
    actual=$(sha256sum <"$work/archive")
    [ "\${actual%% *}" = "$checksum" ] || fail "$archive has the checksum \${actual%% *}, not \${checksum:-one that is listed}"
    unzip -q "$work/archive" "$name" -d "$work"
    install -m 755 "$work/$name" "/usr/local/bin/$name"
    is_wanted "/usr/local/bin/$name" || fail "$archive does not hold a $name $version that runs here"
  fi
fi
`;

/** An image may bring the release, unpacked in the same place. */
const INSTALL_DISTRIBUTION = `tree=/var/lib/$name/release-$version
if [ ! -d "$tree" ]; then
  get --location --proto '=https' -o "$work/archive" "$release/$archive" || fail "cannot download $release/$archive"
  digest=sha256sum
  if [ -z "$checksum" ]; then
    digest=sha512sum
    checksum=$(get --location --proto '=https' "$release/$archive.sha512" | awk '{ print $1; exit }')
  fi
  actual=$("$digest" <"$work/archive")
  [ "\${actual%% *}" = "$checksum" ] || fail "$archive has the checksum \${actual%% *}, not \${checksum:-one that is listed}"
  rm -rf "$tree.part"
  install -d -m 755 "\${tree%/*}" "$tree.part"
  tar -xzf "$work/archive" -C "$tree.part" --strip-components=1 --no-same-owner
  chmod -R a+rX "$tree.part"
  compgen -G "$tree.part/lib/$name-\${version}[.-]*" >/dev/null || fail "$archive does not hold $name $version"
  mv "$tree.part" "$tree"
fi
ln -sf "$tree/bin/$name" "/usr/local/bin/$name"
`;

/** Those that are launched later find this member, and it learns of them when they call. */
function listMembers({ system, tls, group }: Boot): string {
  const ports = system.ports(tls);
  const port = ports.find(({ name }) => name === joinPort(ports))?.number;
  return `if members=$(aws ec2 describe-instances --region "$region" --output json \\
  --filters ${quote(`Name=tag:${CLUSTER_TAG},Values=${group}`)} Name=instance-state-name,Values=pending,running |
  jq -er --arg own "$address" '[$own, .Reservations[].Instances[].PrivateIpAddress | strings + ":${port}"] |
    unique | join("\\",\\"")'); then
  printf %s "$members" >members
fi
[ -s members ] || fail "cannot list the members"
placement=\${placement//@JOIN@/$(<members)}
`;
}

function scratchDir(name: string): string {
  return `/var/lib/${name}/scratch`;
}

/** Runs as root before each start of the server. If it fails, systemd tries again. */
export function prepareScript(boot: Boot): string {
  const { name } = boot.system;
  return `#!/bin/bash
set -euo pipefail
umask 027
# systemd sets the server's own, from which root's tools must read no settings.
export HOME=/root
name=${quote(name)}
version=${quote(boot.version)}
release=${quote(`${boot.releasesUrl}/${boot.folder}`)}
archive=${quote(boot.archive)}
checksum=${quote(boot.checksum ?? "")}
region=${quote(boot.region)}
config=${quote(parameterName(boot.group, "config"))}
secrets=${quote(parameterName(boot.group, "secrets"))}
genesis=${quote(parameterName(boot.group, "genesis"))}
placement=${quote(placement(boot))}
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
    --names "$config:${boot.configVersion}" "$secrets:${boot.secretsVersion}" "$genesis" >"$work/reply" &&
    [ -n "$(value "$config")" ] && [ -n "$(value "$secrets")" ]
}

metadata=\${AWS_EC2_METADATA_SERVICE_ENDPOINT:-http://169.254.169.254}
metadata=\${metadata%/}/latest
get --noproxy '*' -X PUT -H 'X-aws-ec2-metadata-token-ttl-seconds: 60' "$metadata/api/token" |
  sed 's/^/X-aws-ec2-metadata-token: /' >"$work/header"
instance=$(get --noproxy '*' -H "@$work/header" "$metadata/meta-data/instance-id")
address=$(get --noproxy '*' -H "@$work/header" "$metadata/meta-data/local-ipv4")
data="${dataDir(name, "$instance")}"

# Only a record that is read now, and is open, lets this server found a cluster.
rm -f ${CONFIG_DIR}/${GENESIS_FILE}
# A new role or parameter takes a moment to show, so a first start waits for it.
for ((tries = 1; tries <= 20; tries++)); do
  if fetch; then
    rm -rf ${CONFIG_DIR} ${SECRETS_DIR} ${ACCESS_DIR} ${SETUP_FILE}
    mkdir ${CONFIG_DIR} ${SECRETS_DIR} ${ACCESS_DIR}
    { value "$config" | base64 -d && value "$secrets" | base64 -d; } | gunzip |
      jq -r 'to_entries[] | "\\(.key) \\(.value | @base64)"' |
      while read -r path text; do base64 -d <<<"$text" >"$path"; done
    # Where founders go by name, the record gets them only after their launch.
    if value "$genesis" | jq -e --arg me "${memberName(boot.label, "$instance")}" \\
      'select(.phase == "open") | .names | arrays | index($me) == null' >/dev/null 2>&1; then
      tries=0
      sleep 3
      continue
    fi
    founding=$(value "$genesis" | jq -r 'select(.format == 1 and .phase == "open") | .config | strings') || founding=
    [ -z "$founding" ] || printf '%s\\n' "$founding" >${CONFIG_DIR}/${GENESIS_FILE}
    break
  elif [ -d "$data" ]; then
    echo "cannot read the parameters; starting on the last copy, to join only" >&2
    break
  fi
  ((tries < 20)) || fail "cannot read $config and $secrets"
  sleep 3
done
${boot.system.joinsByAddress ? listMembers(boot) : ""}placement=\${placement//@INSTANCE@/$instance}
printf '%s\\n' "\${placement//@ADDRESS@/$address}" >${CONFIG_DIR}/${PLACEMENT_FILE}
chgrp -R "$name" ${CONFIG_DIR} ${SECRETS_DIR}

if [ ! -d "$data" ] && [ -f ${SETUP_FILE} ]; then
  (umask 022 && cd / && bash ${HOME}/${SETUP_FILE}) || fail "setupScript failed with status $?"
fi

${boot.system.distribution ? INSTALL_DISTRIBUTION : INSTALL_PROGRAM}install -d -m 755 -o root -g root "\${data%/*}"
install -d -m 750 -o "$name" -g "$name" "$data"${boot.system.wrapper ? ` ${scratchDir(name)}` : ""}
`;
}

/** A server that leaves the cluster exits with 0, and must stay down. */
export function serviceUnit({ name, env, args, wrapper }: SystemProfile): string {
  const directories = [`${HOME}/${CONFIG_DIR}`, `${HOME}/${SECRETS_DIR}`];
  const command = [
    ...(wrapper?.(directories, scratchDir(name)) ?? []),
    `/usr/local/bin/${name}`,
    ...args(directories),
  ];
  const environment = Object.entries(env).map(
    ([key, value]) => `Environment=${JSON.stringify(`${key}=${value}`)}\n`,
  );
  return `[Unit]
Description=${name} server
Wants=network-online.target
After=network-online.target
StartLimitIntervalSec=0

[Service]
User=${name}
Group=${name}
${environment.join("")}ExecStartPre=+${PREPARE}
ExecStart=${join(command)}
Restart=on-failure
RestartSec=5
TimeoutStartSec=15min
LimitNOFILE=65536
NoNewPrivileges=yes
ProtectSystem=full
ProtectHome=yes
PrivateTmp=yes

[Install]
WantedBy=multi-user.target
`;
}

export function userData(boot: Boot): string {
  const { name } = boot.system;
  return `#!/bin/bash
set -euo pipefail
install -d -m 755 ${HOME}
rm -f ${BOOT_FILE}
trap 'echo failed >${BOOT_FILE}' ERR
for tool in aws curl jq systemctl unzip; do
  [ -x "$(command -v "$tool")" ] || { echo "the image lacks $tool" >&2 && false; }
done
id ${name} >/dev/null 2>&1 || useradd --system --user-group --home-dir /var/lib/${name} --shell /sbin/nologin ${name}

cat >${PREPARE} <<'END_OF_FILE'
${prepareScript(boot)}END_OF_FILE
chmod 700 ${PREPARE}

cat >/etc/systemd/system/${name}.service <<'END_OF_FILE'
${serviceUnit(boot.system)}END_OF_FILE

systemctl daemon-reload
systemctl enable ${name}.service
systemctl restart --no-block ${name}.service
echo 'done' >${BOOT_FILE}
`;
}
