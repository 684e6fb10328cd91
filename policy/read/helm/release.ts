/** Finds a known chart's values in a Helm release: Pulumi's, Flux's, Argo CD's or k3s's. */
import { dig, entries, isUnknown, items, scalar, UNKNOWN } from "../../model/fact";
import type { Resource } from "../../model/resource";
import type { Subject } from "../../model/subjects";
import { type Chart, looksLikeValues, readValues } from ".";
import { orUnparsed } from "../text";
import { readYaml } from "../yaml";

interface Release {
  chart: unknown;
  version: unknown;
  /** Whatever names the chart's repository. */
  origin: unknown;
  /** Values as objects or as YAML text. Later ones win. */
  layers: unknown[];
}

/** Values from elsewhere count as one unknown layer. */
const unseen = (sources: unknown): unknown[] => (items(sources).length > 0 ? [UNKNOWN] : []);

const READERS: [RegExp, (props: Resource["props"]) => Release[]][] = [
  [
    /^kubernetes:helm\.sh\/v\d:(Release|Chart)$/,
    (props) => [
      {
        chart: props.chart ?? props.path,
        version: props.version,
        origin: [props.repo, props.repositoryOpts, props.fetchOpts],
        layers: [...items(props.valueYamlFiles).map((asset) => dig(asset, "text") ?? UNKNOWN), props.values],
      },
    ],
  ],
  [
    /^kubernetes:helm\.toolkit\.fluxcd\.io\/\w+:HelmRelease$/,
    ({ spec }) => [
      {
        chart: dig(spec, "chart.spec.chart") ?? dig(spec, "chartRef.name"),
        version: dig(spec, "chart.spec.version"),
        origin: dig(spec, "chart.spec.sourceRef"),
        layers: [
          ...unseen(dig(spec, "valuesFrom") ?? dig(spec, "chart.spec.valuesFiles")),
          dig(spec, "values"),
        ],
      },
    ],
  ],
  [
    /^kubernetes:argoproj\.io\/\w+:Application$/,
    ({ spec }) =>
      items(dig(spec, "sources") ?? dig(spec, "source")).map((source) => ({
        chart: dig(source, "chart"),
        version: dig(source, "targetRevision"),
        origin: dig(source, "repoURL"),
        layers: [
          ...unseen(dig(source, "helm.valueFiles")),
          dig(source, "helm.valuesObject") ?? dig(source, "helm.values"),
          ...items(dig(source, "helm.parameters")).map((each) =>
            assigned(dig(each, "name"), dig(each, "value")),
          ),
        ],
      })),
  ],
  [
    /^kubernetes:helm\.cattle\.io\/\w+:HelmChart$/,
    ({ spec }) => [
      {
        chart: dig(spec, "chart"),
        version: dig(spec, "version"),
        origin: dig(spec, "repo"),
        layers: [
          ...unseen(dig(spec, "valuesSecrets")),
          dig(spec, "valuesContent"),
          ...entries(dig(spec, "set")).map(([name, value]) => assigned(name, value)),
        ],
      },
    ],
  ],
];

/** The values that `--set name=value` stands for. */
function assigned(name: unknown, value: unknown): unknown {
  const typed = value === "true" || value === "false" ? value === "true" : value;
  return scalar(name)
    .split(".")
    .reduceRight((inner, key) => ({ [key]: inner }), typed);
}

export function isRelease(type: string): boolean {
  return READERS.some(([pattern]) => pattern.test(type));
}

export function readRelease(resource: Resource): Subject[] {
  const releases = READERS.find(([pattern]) => pattern.test(resource.type))?.[1](resource.props) ?? [];
  return releases.flatMap(({ chart, version, origin, layers }): Subject[] => {
    const named = /(?:^|\/)(consul|elasticsearch|opensearch)(-v?\d[^/]*\.tgz|:[^/]*)?\/?$/.exec(
      scalar(chart),
    );
    if (!named && !(isUnknown(chart) && looksLikeValues(layers.at(-1), false))) return [];
    if (/bitnami/.test(JSON.stringify([chart, origin]))) {
      const maker =
        named?.[1] === "consul" ? "HashiCorp's Consul chart is" : "the makers' own search charts are";
      return [{ kind: "gap", resource, cause: `only ${maker} understood, and this is Bitnami's` }];
    }
    return readValues(resource, layers.map(parsed), { chart: named?.[1] as Chart, version: scalar(version) });
  });
}

function parsed(layer: unknown): unknown {
  if (typeof layer !== "string" || layer === UNKNOWN) return layer;
  return orUnparsed(
    () => readYaml(layer),
    () => UNKNOWN,
  );
}
