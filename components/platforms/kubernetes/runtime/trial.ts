/** Has the real programs try a template's files, in a pod that is no member and has no member's volume. */
import { join as shellJoin } from "shlex";
import { messageOf } from "../../../model/errors";
import { PLACEMENT_FILE } from "../../../model/files";
import { type Place, type PoolTemplate, type Trial, trialName } from "../layout";
import { type Api, until } from "./api";
import { hasStatus } from "./failures";
import { unschedulable } from "./holdups";
import { helperMetadata, type PodSpec, runningLike } from "./helper-pods";
import { isStuck } from "./pods";
import { lastWords } from "./report";

type Container = PodSpec["containers"][number];

/** No program exits with this, so it tells a verdict from a container that could not run at all. */
const REJECTED = 78;

/** A pod that a killed update left behind ends after this. */
const DEADLINE_SEC = 600;

function container(like: Container, { command, runDir }: Trial): Container {
  const { name, image, imagePullPolicy, securityContext, envFrom, volumeMounts, resources } = like;
  const script = `printf %s "$QUORUM_PLACEMENT" | sed 's/@NAME@/trial/g; s/@ADDRESS@/127.0.0.1/g; s/@OUTSIDE@/127.0.0.1/g; s/@JOIN@/127.0.0.1/g' >${runDir}/${PLACEMENT_FILE} || exit
${shellJoin(command)} || exit ${REJECTED}`;
  return {
    name,
    image,
    imagePullPolicy,
    securityContext,
    envFrom,
    volumeMounts,
    command: ["/bin/sh", "-c", script],
    // A cluster that is not founded yet has no member list.
    env: like.env?.filter((variable) => variable.name !== "QUORUM_MEMBERS"),
    resources,
  };
}

/** `undefined` where only a member could tell: its files may come from an init container. */
function trialSpec(like: PodSpec, trials: Trial[]): PodSpec | undefined {
  const containers = trials.flatMap((trial) =>
    like.containers.filter(({ name }) => name === trial.container).map((own) => container(own, trial)),
  );
  if (containers.length === 0 || like.initContainers?.length) return undefined;
  const mounted = new Set(
    containers.flatMap(({ volumeMounts = [] }) => volumeMounts.map(({ name }) => name)),
  );
  return {
    ...runningLike(like),
    // A trial is not worth preempting anything for.
    priorityClassName: undefined,
    containers,
    activeDeadlineSeconds: DEADLINE_SEC,
    affinity: { nodeAffinity: like.affinity?.nodeAffinity },
    volumes: [...mounted].map((name) => {
      const volume = like.volumes?.find((each) => each.name === name);
      return volume && !volume.persistentVolumeClaim ? volume : { name, emptyDir: {} };
    }),
  };
}

/** What the programs reject. The template's Secret must be stored. */
export async function tryTemplate(
  api: Api<Place>,
  like: PodSpec | undefined,
  template: PoolTemplate,
): Promise<string[]> {
  const spec = like && trialSpec(like, template.trials ?? []);
  if (!spec) return [];
  const name = trialName(api.location.name);
  await api.remove("Pod", name);
  await until(`the old pod ${name} to go`, async () => !(await api.get("Pod", name)));
  const metadata = helperMetadata(template, "trial");
  try {
    await api.apart(name).create("Pod", name, { metadata, spec });
    const statuses = await until(`the pod ${name} to try the configuration`, async () => {
      const pod = await api.get("Pod", name);
      const { containerStatuses: all = [], reason: refusal } = pod?.status ?? {};
      // The scheduler or the kubelet found no room for it.
      if (refusal ?? unschedulable(pod)) return [];
      const settled = all.every((status) => status.state?.terminated ?? isStuck(pod, status));
      return all.length > 0 && settled && all;
    });
    const problems = statuses.map(async ({ name: which, state }) => {
      if (state?.waiting) return [`${state.waiting.reason}: ${state.waiting.message}`];
      return state?.terminated?.exitCode === REJECTED ? [await lastWords(api, name, which)] : [];
    });
    return (await Promise.all(problems)).flat();
  } catch (error) {
    // Where the members use up a quota, the first of them is the trial, and goes back if it fails.
    if (hasStatus(error, 403) && messageOf(error).includes("quota")) return [];
    throw error;
  } finally {
    await api.remove("Pod", name);
  }
}
