// Bundles the `pulumi-quorum` command with the licences of the libraries in it. From the source, its modules share one
// scope, which V8 parses once.
import { readdirSync, readFileSync } from "node:fs";

function licences({ moduleIds }) {
  const roots = new Set(moduleIds.flatMap((id) => /^.*node_modules[\\/][^\\/]+/.exec(id) ?? []));
  const licence = (root) => `${root}/${readdirSync(root).find((name) => /^licen[cs]e/i.test(name))}`;
  const notice = (root) => `/*! ${root.split(/[\\/]/).at(-1)}\n${readFileSync(licence(root), "utf8")}*/`;
  return [...roots].map(notice).join("\n");
}

/** Most runs need few of these, so each is a bundle of its own. */
const LIBRARIES = ["yaml", "unbash", "ignore", "picomatch"];

/** As the built command finds it. */
const MANIFEST = "../../package.json";

function bundle(name, input, external = []) {
  return {
    input,
    platform: "node",
    external,
    makeAbsoluteExternalsRelative: false,
    output: {
      file: `dist/policy/${name}.bundle.js`,
      format: "cjs",
      strict: true,
      paths: Object.fromEntries(LIBRARIES.map((library) => [library, `./${library}.bundle.js`])),
      dynamicImportInCjs: false,
      codeSplitting: false,
      comments: false,
      minify: { compress: false, mangle: false, codegen: { asciiOnly: true, removeWhitespace: false } },
      postFooter: licences,
    },
  };
}

export default [
  bundle("command", "policy/command.ts", [...LIBRARIES, "zod", MANIFEST]),
  ...LIBRARIES.map((library) => bundle(library, library)),
];
