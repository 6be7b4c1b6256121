import { mkdirSync, mkdtempSync, readFileSync, realpathSync, renameSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { findDirs } from "../../src/config/dirs.ts";
import { defaultConfig } from "../../src/config/load.ts";
import { buildConfigSchema } from "../../src/config/schema.ts";
import { createMask } from "../../src/core/mask.ts";
import { type Combine, fuseRankings, Searcher } from "../../src/features/code/semantic/searcher.ts";
import { embeddingSetting } from "../../src/features/code/semantic/settings.ts";
import { createDiskFiles } from "../../src/workspace/disk.ts";
import { openWorkspace } from "../../src/workspace/workspace.ts";

/** Recall@5 of each ranking, over model-labelled queries. Needs npm, Python with pip, and the model's hub. */

interface Labelled {
  package: string;
  split: string;
  query: string;
  /** Each is `path:start-end`, the lines of a definition that answers the query. */
  answers: string[];
}

const RANKINGS: Record<string, Combine | undefined> = {
  keyword: (keywords) => fuseRankings(keywords),
  vector: (_, meaning) => {
    // Keywords put candidates forward for the second vote, so that one is held to what the vectors found.
    const own = [...(meaning?.likeness ?? [])].sort((a, b) => b[1] - a[1]).slice(0, 100);
    return fuseRankings(new Map(own), new Map(own.map(([id]) => [id, meaning?.coverage.get(id) ?? 0])));
  },
  combined: undefined,
};

const base = realpathSync(mkdtempSync(join(tmpdir(), "bmo-recall-")));

function run(...command: string[]): void {
  if (!Bun.spawnSync(command, { cwd: base, stderr: "inherit" }).success)
    throw new Error(`${command.join(" ")} failed.`);
}

/** Their source alone: fastify's docs and tests answer many queries too, and are not labelled. */
function fetchPackages(): void {
  run("npm", "pack", "--silent", "fastify@5.2.1");
  run("tar", "-xzf", "fastify-5.2.1.tgz", "package/lib", "package/fastify.js");
  renameSync(join(base, "package"), join(base, "fastify"));
  run("python3", "-m", "pip", "download", "--quiet", "--no-deps", "werkzeug==3.1.3");
  run("python3", "-m", "zipfile", "-e", "werkzeug-3.1.3-py3-none-any.whl", "werkzeug");
}

function searcherIn(root: string): Searcher {
  const { config } = defaultConfig(buildConfigSchema([embeddingSetting]));
  const dirs = findDirs({ HOME: join(base, "home") });
  mkdirSync(dirs.home, { recursive: true });
  const rules = { root, dirs, permissions: config.permissions, autoApprove: true, facts: () => ({}) };
  const ownFiles = openWorkspace({ root, cwd: root }, dirs.home, createDiskFiles(dirs.cache));
  return new Searcher({ config, rules, mask: createMask([]), ownFiles }, { env: process.env, commandEnv: {} });
}

function overlaps(answer: string, result: { path: string; start: number; end: number }): boolean {
  const [path, start, end] = answer.split(/:|-(?=\d+$)/);
  return result.path === path && result.start <= Number(end) && result.end >= Number(start);
}

const wanted = process.argv[2];
const lines = readFileSync(join(import.meta.dir, "semantic-queries.jsonl"), "utf8")
  .trim()
  .split("\n");
const queries = lines.map((line): Labelled => JSON.parse(line)).filter(({ split }) => !wanted || split === wanted);
const asker = { signal: new AbortController().signal, authorize: async () => {}, progress() {} };
const hits: { groups: string[]; ranking: string; isHit: boolean }[] = [];
try {
  fetchPackages();
  for (const [name, own] of Map.groupBy(queries, (each) => each.package)) {
    const searcher = searcherIn(join(base, name));
    try {
      while ((await searcher.search("warm up", 1, asker)).notes.length > 0) {
        if (searcher.problem) throw new Error(searcher.problem);
      }
      for (const { query, split, answers } of own) {
        for (const [ranking, combine] of Object.entries(RANKINGS)) {
          const { results } = await searcher.search(query, 5, asker, combine);
          const isHit = results.some((result) => answers.some((answer) => overlaps(answer, result)));
          hits.push({ groups: ["all", split, name], ranking, isHit });
        }
      }
    } finally {
      await searcher.close();
    }
  }
} finally {
  rmSync(base, { recursive: true, force: true });
}

const table = [...new Set(hits.flatMap(({ groups }) => groups))].map((group) => {
  const recalls = Object.keys(RANKINGS).map((ranking) => {
    const own = hits.filter((hit) => hit.ranking === ranking && hit.groups.includes(group));
    const found = own.filter(({ isHit }) => isHit).length;
    return [ranking, `${(found / own.length).toFixed(2)} (${found}/${own.length})`];
  });
  return [group, Object.fromEntries(recalls)];
});
console.table(Object.fromEntries(table));
