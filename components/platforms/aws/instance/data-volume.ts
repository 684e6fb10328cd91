/**
 * How an instance becomes a member that has a data volume: it takes a free one in its zone, and the network interface
 * that goes with it. The lines set `$member` and `$address`.
 */
import {
  CLUSTER_TAG,
  IN_USE,
  INTERFACE_TAG,
  mountPoint,
  SCHEDULE_UNIT,
  scheduleDir,
  snapshotScratch,
  VOLUME_DEVICE,
  VOLUME_TAG,
} from "../layout";

const MOUNT = mountPoint("$member");

/** Holds the volume's ID, and the interface's address and MAC address. */
const TAKEN = "volume-$instance";

/** The routing table, and the rule's priority, by which replies leave through the interface that was called. */
const TABLE = 101;

/** EC2 lets only one instance attach a volume. One that waits in the wrong zone makes way for another try by the group. */
function claim(group: string): string {
  const filters = Object.entries({ [CLUSTER_TAG]: group, [VOLUME_TAG]: IN_USE }).map(([key, value]) => ({
    Name: `tag:${key}`,
    Values: [value],
  }));
  return `if [ ! -s "${TAKEN}" ]; then
  zone=$(ask placement/availability-zone)
  pick() { jq -r --arg me "$instance" --arg zone "$zone" ".Volumes | sort_by(.CreateTime) | first(.[] | $1)" "$work/volumes"; }
  for ((tries = 1; ; tries++)); do
    # A new role takes a moment to show.
    call ec2 describe-volumes '${JSON.stringify({ Filters: filters })}' >"$work/volumes" ||
      echo '{"Volumes": []}' >"$work/volumes"
    # shellcheck disable=SC2016
    held=$(pick 'select(.Attachments[0].InstanceId == $me) | .VolumeId + " " + (.Tags | from_entries)["${INTERFACE_TAG}"]') \\
      free=$(pick 'select(.State == "available" and .AvailabilityZone == $zone).VolumeId')
    [ -z "$held" ] || break
    if ((tries > 60)); then
      [ -n "$free" ] || [ -z "$(pick 'select(.State == "available").VolumeId')" ] || systemctl poweroff
      fail "could not take a data volume in $zone"
    fi
    if [ -n "$free" ] && call ec2 attach-volume '{"Device": "${VOLUME_DEVICE}", "InstanceId": "'"$instance"'", "VolumeId": "'"$free"'"}' >/dev/null; then
      continue
    fi
    sleep $((tries < 40 ? 3 : 15))
  done
  read -r member interface <<<"$held"
  for ((tries = 1; ; tries++)); do
    found=$(call ec2 describe-network-interfaces '{"NetworkInterfaceIds": ["'"$interface"'"]}' |
      jq -r '.NetworkInterfaces[0] | [.PrivateIpAddress, .MacAddress, .Attachment.InstanceId] | join(" ")')
    read -r address mac holder <<<"$found"
    [ "$holder" != "$instance" ] || break
    ! call ec2 attach-network-interface '{"DeviceIndex": 1, "InstanceId": "'"$instance"'", "NetworkInterfaceId": "'"$interface"'"}' >/dev/null || break
    ((tries < 60)) || fail "could not take $interface"
    sleep 3
  done
  echo "$member $address $mac" >"${TAKEN}"
fi
`;
}

/** The file system is made only where there is none, and mkfs.xfs itself refuses to write over one. */
const BRING_UP = `read -r member address mac <"${TAKEN}"
for ((tries = 1; ; tries++)); do
  link=$(ip -json link | jq -r --arg mac "$mac" '.[] | select(.address == $mac).ifname')
  device=/dev/disk/by-id/nvme-Amazon_Elastic_Block_Store_\${member/-/}
  [ -b "$device" ] || device=${VOLUME_DEVICE.replace("sd", "xvd")}
  if [ -n "$link" ] && [ -b "$device" ] && block=$(ask "network/interfaces/macs/$mac/subnet-ipv4-cidr-block"); then break; fi
  ((tries < 120)) || fail "$member or its network interface has not appeared"
  sleep 1
done
base=\${block%/*}
ip link set "$link" up
ip address replace "$address/\${block#*/}" dev "$link" noprefixroute
ip route replace "$block" dev "$link" table ${TABLE}
ip route replace default via "\${base%.*}.$((\${base##*.} + 1))" dev "$link" table ${TABLE}
[ -n "$(ip rule list priority ${TABLE})" ] || ip rule add priority ${TABLE} from "$address" table ${TABLE}
if ! mountpoint -q "${MOUNT}"; then
  blkid --probe "$device" >/dev/null || mkfs.xfs -q "$device"
  install -d -m 755 "${MOUNT}"
  mount "$device" "${MOUNT}"
fi
newest=$({ echo "$version" && cat "${MOUNT}/version" 2>/dev/null || true; } | sort -V | tail -n 1)
[ "$newest" = "$version" ] || fail "$member holds the data of $name $newest, which $version cannot be trusted with"
echo "$version" >"${MOUNT}/version"
`;

export function takeVolume(group: string): string {
  return claim(group) + BRING_UP;
}

/** For an agent beside the server, which shares its volume and address. */
export const AWAIT_VOLUME = `for ((tries = 1; ; tries++)); do
  if [ -s "${TAKEN}" ] && read -r member address _ <"${TAKEN}" && mountpoint -q "${MOUNT}"; then break; fi
  ((tries < 800)) || fail "the server has not taken a data volume"
  sleep 1
done
`;

/** The snapshot schedule is kept on the volume, so that it goes on without an update. */
export function resumeSchedule(system: string): string {
  const folder = scheduleDir("$member", true);
  return `if [ ! -f "$prepared" ] && [ -f "${folder}/${SCHEDULE_UNIT}" ]; then
  chgrp "$name" "${folder}"
  install -d -m 700 -o "$name" -g "$name" ${snapshotScratch(system)}
  install -m 644 "${folder}/${SCHEDULE_UNIT}" /etc/systemd/system
  systemctl daemon-reload
  systemctl enable --now --no-block ${SCHEDULE_UNIT}
fi
`;
}
