// Bundles the compiled `pulumi-quorum` command with the licences of the libraries in it.
import { readdirSync, readFileSync } from "node:fs";

function licences({ moduleIds }) {
  const roots = new Set(moduleIds.flatMap((id) => /^.*node_modules[\\/][^\\/]+/.exec(id) ?? []));
  const licence = (root) => `${root}/${readdirSync(root).find((name) => /^licen[cs]e/i.test(name))}`;
  const notice = (root) => `/*! ${root.split(/[\\/]/).at(-1)}\n${readFileSync(licence(root), "utf8")}*/`;
  return [...roots].map(notice).join("\n");
}

/** Most runs need few of these, so each is a bundle of its own. */
const LIBRARIES = ["yaml", "unbash", "ignore", "picomatch"];

function bundle(name, input, external = []) {
  return {
    input,
    platform: "node",
    external,
    output: {
      file: `dist/policy/${name}.bundle.js`,
      format: "cjs",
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
  bundle("command", "dist/policy/command.js", [...LIBRARIES, "zod"]),
  ...LIBRARIES.map((library) => bundle(library, library)),
];
