// The notices that a bundle owes to the libraries in it.
import { readdirSync, readFileSync } from "node:fs";

function notice(root) {
  const { name, version, license } = JSON.parse(readFileSync(`${root}/package.json`, "utf8"));
  const file = readdirSync(root).find((entry) => /^licen[cs]e/i.test(entry));
  const text = file ? readFileSync(`${root}/${file}`, "utf8") : `${license}\n`;
  return { title: `${name} ${version}`, text: text.replaceAll("*/", "* /") };
}

export function licences({ moduleIds }) {
  const roots = moduleIds.flatMap((id) => /^.*node_modules[\\/](?:@[^\\/]+[\\/])?[^\\/]+/.exec(id) ?? []);
  const titles = new Map();
  for (const { title, text } of [...new Set(roots)].map(notice))
    titles.set(text, [...(titles.get(text) ?? []), title]);
  return [...titles].map(([text, all]) => `/*! ${all.join(", ")}\n${text}*/`).join("\n");
}
