/** How well facts are ranked for model-labelled prompts. The argument is the folder of the embedding model. */
import { join } from "node:path";
import { findModelFiles } from "../../src/features/code/semantic/model/location.ts";
import { loadEmbedder } from "../../src/features/code/semantic/model/model.ts";
import { RECALL, rankFacts } from "../../src/features/knowledge/memory/rank.ts";
import { FactStore } from "../../src/features/knowledge/memory/store.ts";
import { scratch } from "../../test/support/scratch.ts";

/** Each fact is followed by the prompts that should recall it. */
const cases: { facts: string[][]; unrelated: string[] } = await Bun.file(
  join(import.meta.dir, "memory-cases.json"),
).json();
const files = findModelFiles(process.argv[2] ?? "");
if (!files) throw new Error("Give the model's folder, which `bmo embedding status` shows.");

const store = new FactStore(join(scratch(), "memory.db"), "/project");
for (const [text = ""] of cases.facts) store.save({ text, scope: "project", author: "user" });
const labelled = cases.facts.flatMap(([fact, ...prompts]) => prompts.map((prompt) => ({ fact, prompt })));

for (const embedder of [undefined, await loadEmbedder(files)]) {
  const sources = { store, findEmbedder: async () => embedder };
  const recalled = async (prompt: string): Promise<string[]> =>
    (await rankFacts(sources, prompt, RECALL, new AbortController().signal)).slice(0, 5).map(({ text }) => text);
  let [found, strays] = [0, 0];
  for (const { fact = "", prompt } of labelled) found += Number((await recalled(prompt)).includes(fact));
  for (const prompt of cases.unrelated) strays += (await recalled(prompt)).length;
  console.log(
    `${embedder ? "with the model" : "keywords alone"}: ${found} of ${labelled.length} prompts get their fact, ` +
      `and an unrelated one gets ${(strays / cases.unrelated.length).toFixed(1)}`,
  );
}
store.close();
