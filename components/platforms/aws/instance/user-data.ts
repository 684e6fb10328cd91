/** The script that sets up a new instance's services. */
import { BOOT_FILE, HOME } from "../layout";
import type { Service } from "./service";
import { installVerifier } from "./signature";

function install({ name, user, script: [path, script], unit: text }: Service): string {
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
for tool in aws curl ip jq nsenter systemctl unzip; do
  [ -x "$(command -v "$tool")" ] || { echo "the image lacks $tool" >&2 && false; }
done
${keys.length > 0 ? installVerifier(keys) : ""}${services.map(install).join("")}
systemctl daemon-reload
${services.map(start).join("")}echo 'done' >${BOOT_FILE}
`;
}
