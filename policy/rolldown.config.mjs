// Bundles the compiled `pulumi-quorum` command into one file, with the licences of the libraries in it.
import { readdirSync, readFileSync } from "node:fs";

function licences({ moduleIds }) {
  const roots = new Set(moduleIds.flatMap((id) => /^.*node_modules[\\/][^\\/]+/.exec(id) ?? []));
  const licence = (root) => `${root}/${readdirSync(root).find((name) => /^licen[cs]e/i.test(name))}`;
  const notice = (root) => `/*! ${root.split(/[\\/]/).at(-1)}\n${readFileSync(licence(root), "utf8")}*/`;
  return [...roots].map(notice).join("\n");
}

export default {
  input: "dist/policy/command.js",
  platform: "node",
  // It is large, and most runs do not need it.
  external: ["zod"],
  output: {
    file: "dist/policy/command.bundle.js",
    format: "cjs",
    codeSplitting: false,
    comments: false,
    minify: { compress: false, mangle: false, codegen: { asciiOnly: true, removeWhitespace: false } },
    postFooter: licences,
  },
};
