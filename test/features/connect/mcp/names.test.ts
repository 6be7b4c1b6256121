import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { createSlugs, createToolNames } from "../../../../src/features/connect/mcp/names.ts";

const namesFor = (servers) => {
  const slugs = createSlugs(Object.keys(servers));
  return [...slugs].flatMap(([id, slug]) => [...createToolNames(slug, servers[id], [...slugs.values()]).values()]);
};

test("a name is plain unless it is contested", () => {
  expect(namesFor({ git: ["log", "files.read", "getIssue", "hub_x"], git_hub: ["x"] })).toEqual([
    "mcp_git_log",
    "mcp_git_files_read",
    "mcp_git_getIssue",
    expect.stringMatching(/^mcp_git_hub_x_[\da-f]{6}$/),
    "mcp_git_hub_x",
  ]);
});

test("whatever servers and tools are called, names are valid for every provider and differ in any letter case", async () => {
  const word = fc.string({
    unit: fc.constantFrom("a", "A", "_", ".", "é", "-", "a".repeat(30)),
    minLength: 1,
    maxLength: 4,
  });
  const property = fc.property(fc.dictionary(word, fc.uniqueArray(word), { maxKeys: 6 }), (servers) => {
    const names = namesFor(servers);
    expect(names.filter((name) => !/^mcp_[\w-]{1,60}$/.test(name))).toEqual([]);
    expect(new Set(names.map((name) => name.toLowerCase())).size).toBe(Object.values(servers).flat().length);
  });
  await fc.assert(property, { seed: 8, numRuns: 500 });
});
