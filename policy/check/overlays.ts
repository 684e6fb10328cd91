/** Tells which files of Helm values are laid over which, by the names that people give them. */
import { basename, dirname, join, resolve } from "node:path";
import { flatten } from "../model/settings";
import { sharesChart } from "../read/helm";

export interface ValuesFile {
  file: string;
  settings: unknown;
}

const BASE_STEMS = ["values", "values-common", "values-base", "common", "base", "defaults"];
const BASE_DIRECTORIES = ["", "base", "common"];

/** The name up to its extensions: `values.prod.yaml.j2` gives `values-prod`. */
function stemOf(file: string): string {
  return basename(file)
    .toLowerCase()
    .replace(/\.(ya?ml|json)(\.\w+)?$/, "")
    .replace(/[._]/g, "-");
}

/** Finds the file that another is laid over, if there is one. */
export function baseFinder<File extends ValuesFile>(files: File[]): (file: ValuesFile) => File | undefined {
  const byStem = new Map(files.map((each) => [resolve(dirname(each.file), stemOf(each.file)), each]));
  return (overlay) => {
    const [directory, stem] = [resolve(dirname(overlay.file)), stemOf(overlay.file)];
    const first = (places: string[]): File | undefined =>
      places
        .flatMap((place) => byStem.get(place) ?? [])
        .find((base) => sharesChart(base.settings, overlay.settings));
    // `values-prod-eu` extends `values-prod`, which extends `values`.
    const shorter = [...stem.matchAll(/-/g)]
      .map(({ index }) => join(directory, stem.slice(0, index)))
      .reverse();
    const extended = first(shorter);
    if (extended) return extended;
    const beside = BASE_STEMS.includes(stem) ? [] : BASE_STEMS.map((base) => join(directory, base));
    const above = BASE_DIRECTORIES.includes(basename(directory))
      ? []
      : ["..", "../.."].flatMap((up) => BASE_DIRECTORIES.map((name) => join(directory, up, name, "values")));
    const base = first(
      [...beside, ...above].filter((place) => dirname(place) !== directory || beside.includes(place)),
    );
    return base && !restates(overlay, base) ? base : undefined;
  };
}

/** A file that says most of the same things again is a release of its own. */
function restates(overlay: ValuesFile, base: ValuesFile): boolean {
  const own = new Map(flatten(overlay.settings, ""));
  const theirs = [...flatten(base.settings, "")];
  const same = theirs.filter(([key, value]) => String(own.get(key)) === String(value)).length;
  return same > 1 && same * 2 >= theirs.length;
}

/** Each release's files, from its base up. A base is judged only under its overlays, as it is installed. */
export function releasesOf<File extends ValuesFile>(files: File[]): File[][] {
  const find = baseFinder(files);
  const bases = new Map(files.map((file) => [file, find(file)]));
  const extended = new Set(bases.values());
  const chainOf = (top: File): File[] => {
    const chain = [top];
    for (let base = bases.get(top); base && !chain.includes(base); base = bases.get(base))
      chain.unshift(base);
    return chain;
  };
  return files.filter((file) => bases.get(file) ?? !extended.has(file)).map(chainOf);
}
