import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { repository } from "../binary.ts";

/** The part of the bundler's `--metafile` that says which files reached the executable. */
export interface Metafile {
  outputs: Record<string, { inputs: Record<string, { bytesInOutput: number }> }>;
}

const PACKAGE_FOLDER = /^.*node_modules\/(@[^/]+\/)?[^/]+/;
const LEGAL_FILE = /^(licen[sc]e|copying|notice|third-?party-?notice)/i;

const RIPGREP = `bmo embeds an unchanged ripgrep executable, from https://github.com/BurntSushi/ripgrep. It is offered under the MIT
licence or the Unlicense, and is used here under the Unlicense. It links PCRE2 (BSD 3-Clause,
https://github.com/PCRE2Project/pcre2), the Rust crates in its Cargo.lock, and on Linux musl (MIT, https://musl.libc.org).`;

const GRAMMARS = `bmo embeds the grammars of Python, JavaScript, TypeScript, Go, Rust and Java from https://github.com/tree-sitter, as
@vscode/tree-sitter-wasm builds them. Each is under the MIT licence.

Copyright (c) 2014, 2016, 2017 Max Brunsfeld (Go, JavaScript, Python and TypeScript)
Copyright (c) 2017 Maxim Sokolov (Rust)
Copyright (c) 2017 Ayman Nadeem (Java)
Copyright (c) Microsoft Corporation (the builds)`;

const read = (...path: string[]): string => readFileSync(join(repository, ...path), "utf8").trim();
const section = (title: string, text: string): string => `${"=".repeat(80)}\n${title}\n\n${text}\n`;

const MIT_TERMS = read("LICENSE").replace(/^.*?(?=Permission is hereby)/s, "");

export function noticesFor(metafile: Metafile): string {
  const bunNotice = read("node_modules/bun-types/docs/project/license.mdx").replace(/^---.*?---\s*/s, "");
  const [catalogueSource = ""] = read("src/providers/catalogue.txt").split("\n", 1);
  const [secretRulesSource = ""] = read("src/policy/secret-rules.txt").split("\n", 1);
  return [
    "The bmo executable holds the following work of others.\n",
    section(
      `Bun ${Bun.version}, the runtime: https://github.com/oven-sh/bun`,
      bunNotice.replace(/([ -])\1{3,}/g, "$1"),
    ),
    section("ripgrep", RIPGREP),
    section("The tree-sitter grammars", `${GRAMMARS}\n\n${MIT_TERMS}`),
    section("The model catalogue", catalogueSource.replace("# ", "")),
    section("The patterns of secrets", `${secretRulesSource.replace("# ", "")}\n\n${MIT_TERMS}`),
    ...new Set(bundledPackages(metafile).map(noticeOf)),
    section("The GNU LGPL, for the parts of Bun that are under it", read("scripts/release/LGPL-2.1.txt")),
  ].join("\n");
}

function bundledPackages({ outputs }: Metafile): string[] {
  const inputs = Object.values(outputs).flatMap((output) => Object.entries(output.inputs));
  const folders = inputs.flatMap(
    ([file, { bytesInOutput }]) => (bytesInOutput && PACKAGE_FOLDER.exec(file)?.[0]) || [],
  );
  return [...new Set(folders)].sort();
}

function noticeOf(folder: string): string {
  const { name, version, license, author } = JSON.parse(read(folder, "package.json"));
  const files = readdirSync(join(repository, folder), { withFileTypes: true });
  const legal = files.filter((file) => file.isFile() && LEGAL_FILE.test(file.name)).map((file) => file.name);
  if (legal.length > 0) {
    const texts = legal.sort().map((file) => read(folder, file));
    return section(`${name} ${version}`, texts.join("\n\n"));
  }
  if (!license) throw new Error(`${name} is bundled, but states no licence.`);
  const by = author ? `, and its author as ${author.name ?? author}` : "";
  return section(`${name} ${version}`, `The package has no licence file. It gives its licence as ${license}${by}.`);
}
