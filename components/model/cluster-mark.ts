/** Ties a data directory to its cluster. The same shell lines run at every start, on every platform. */

/** The file in a data directory that holds the ID of its cluster. */
export const CLUSTER_MARK = "cluster-id";

/** In the last words of a member that will not start on its data. A platform may look for them in its log. */
export const FOREIGN_DATA = "holds another cluster's data";

/**
 * A member on another cluster's data would overwrite this one's, so it does not start, and nothing is moved. Data
 * without a mark is new, or older than marks are, and gets one. The lines read `$data`, and `$cluster` for the
 * cluster's ID. They run after `epochScript`, and also mark the data of a member that is running.
 */
export function clusterScript(): string {
  return `owner=
[ ! -e "$data/${CLUSTER_MARK}" ] || owner=$(cat "$data/${CLUSTER_MARK}")
if [ -z "$owner" ]; then
  mkdir -p "$data"
  rm -f "$data/${CLUSTER_MARK}"
  (umask 022 && echo "$cluster" >"$data/${CLUSTER_MARK}")
elif [ "$owner" != "$cluster" ]; then
  echo "$data ${FOREIGN_DATA} (of $owner, and this is $cluster); move it away, then run pulumi up" >&2
  exit 1
fi
`;
}
