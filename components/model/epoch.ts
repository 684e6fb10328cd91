/** What a starting member does about a recovery. The same shell lines run on every platform. */
import { progressOf, type StoredRecord } from "./record";

/** The file in a data directory that names its epoch. */
export const EPOCH_MARK = "recovery-epoch";

/** The variables of `epochScript`, apart from the paths. */
export interface EpochOrders {
  epoch: string;
  /** The member whose data goes on into this epoch, while its recovery is under way. */
  survivor: string;
  /** The survivor's address for replication. */
  peer: string;
}

export function epochOrders(record: StoredRecord): EpochOrders {
  const { epoch = "", recovery } = progressOf(record);
  const { member = "", address = "" } = recovery?.epoch === epoch ? recovery : {};
  return { epoch, survivor: address && member, peer: address };
}

/**
 * Data from before a recovery could still elect a leader among its old voters, so it is moved to `$aside`.
 * The survivor's is copied there, and then made to name the survivor as the only voter. The lines also read
 * `$data`, and `$me` for the member's name.
 */
export function epochScript(stateDir: string): string {
  return `if [ -n "$epoch" ] && [ "$(cat "$data/${EPOCH_MARK}" 2>/dev/null)" != "$epoch" ]; then
  kept=$aside-before-recovery-$(date -u +%Y%m%dT%H%M%SZ)
  state=$data/${stateDir}
  if [ "$survivor" = "$me" ]; then
    id=$(cat "$state/../node-id")
    cp -RPp "$data" "$kept.part"
    mv "$kept.part" "$kept"
    rm -f "$state/peers.json"
    (umask 022 && printf '[{"id":"%s","address":"%s","non_voter":false}]' "$id" "$peer" >"$state/peers.json")
  elif [ -d "$state" ]; then
    mv "$data" "$kept"
  fi
  mkdir -p "$data"
  rm -f "$data/${EPOCH_MARK}"
  echo "$epoch" >"$data/${EPOCH_MARK}"
fi
`;
}
