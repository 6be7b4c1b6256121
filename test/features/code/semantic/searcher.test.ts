import { expect, test } from "bun:test";
import { findDirs } from "../../../../src/config/dirs.ts";
import { defaultConfig } from "../../../../src/config/load.ts";
import { Searcher } from "../../../../src/features/code/semantic/searcher.ts";
import { createDiskFiles } from "../../../../src/workspace/disk.ts";
import { openWorkspace } from "../../../../src/workspace/workspace.ts";
import { until } from "../../../support/bmo.ts";
import { schema } from "../../../support/schema.ts";
import { scratch } from "../../../support/scratch.ts";
import { safetensorsModel } from "./hub.ts";

test("a search answers from what is indexed while the rest builds, and says so", async () => {
  const root = scratch(Object.fromEntries(Array.from({ length: 200 }, (_, n) => [`f${n}.txt`, "park the vehicle"])));
  const dirs = findDirs({ HOME: scratch() });
  const defaults = defaultConfig(schema).config;
  const embedding = { ...defaults.options.embedding, model: scratch(safetensorsModel()) };
  const config = { ...defaults, options: { ...defaults.options, embedding } };
  // It makes these few files take as long as a large project's.
  let delayMs = 50;
  const mask = {
    text(text) {
      if (text.startsWith("park")) Bun.sleepSync(delayMs);
      return text;
    },
  };
  const ownFiles = openWorkspace({ root, cwd: root }, dirs.home, createDiskFiles(dirs.cache));
  const rules = { facts: () => ({}), root, dirs, permissions: config.permissions };
  const searcher = new Searcher({ config, rules, mask, ownFiles }, { env: {}, commandEnv: {} });
  const search = () => searcher.search("automobile", 1, { signal: new AbortController().signal });
  try {
    const early = await search();
    expect(early.results).toHaveLength(1);
    expect(early.notes).toEqual([expect.stringMatching(/^The index is still building, with \d+ files to go/)]);
    delayMs = 0;
    await until(() => searcher.filesWaiting === 0);
    expect(await search()).toMatchObject({ ranking: "combined", notes: [] });
  } finally {
    await searcher.close();
  }
});
