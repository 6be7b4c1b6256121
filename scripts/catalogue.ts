// Rewrites the model catalogue: `bun scripts/catalogue.ts [version of the source]`.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as v from "valibot";
import { EFFORTS } from "../src/core/model.ts";
import { repository } from "./binary.ts";

const SOURCE = "@earendil-works/pi-ai";

/** The source's file for each provider. */
const FILES = {
  anthropic: "anthropic",
  openai: "openai",
  gemini: "google",
  vertex: "google-vertex",
  bedrock: "amazon-bedrock",
  azure: "azure",
  groq: "groq",
  openrouter: "openrouter",
};

/** Bedrock serves its other families through an API that bmo does not speak. */
const ON_BEDROCK = /anthropic\.claude|openai\.gpt-\d/;

/** Adaptive thinking came with 4.6. The source does not mark that on the clouds' rows. */
const CLAUDE_WITH_BUDGET = /claude-(3|\w+-4-([0-5]\b|\d{8}))/;

const Rates = v.object({ input: v.number(), output: v.number(), cacheRead: v.number(), cacheWrite: v.number() });

const Model = v.object({
  id: v.pipe(v.string(), v.regex(/^\S+$/)),
  reasoning: v.boolean(),
  input: v.array(v.string()),
  contextWindow: v.number(),
  maxTokens: v.number(),
  cost: v.object({
    ...Rates.entries,
    tiers: v.optional(v.array(v.object({ ...Rates.entries, inputTokensAbove: v.number() })), []),
  }),
  thinkingLevelMap: v.optional(v.record(v.string(), v.nullable(v.string())), {}),
  compat: v.optional(v.object({ thinkingConfig: v.optional(v.string()) })),
});
type Model = v.InferOutput<typeof Model>;

const SourceFile = v.record(v.string(), v.record(v.string(), v.looseObject({ type: v.string() })));

function thinkingOf(provider: string, { id, reasoning, compat }: Model): string {
  if (!reasoning) return "none";
  if (provider === "openrouter") return "levels";
  const takesBudget = CLAUDE_WITH_BUDGET.test(id) || compat?.thinkingConfig === "budget";
  return takesBudget ? "budget" : "levels";
}

/** The source takes the three lowest levels for granted, and marks with null one that a model lacks. */
function effortsOf({ reasoning, thinkingLevelMap: levels }: Model): string {
  const taken = EFFORTS.filter((effort, index) => (effort in levels ? levels[effort] !== null : index < 3));
  return (reasoning && taken.join(",")) || "-";
}

/** The source writes 0 for a price that it does not know, and for a cache that costs what other input does. */
function ratesOf({ input, output, cacheRead, cacheWrite }: v.InferOutput<typeof Rates>): string {
  if (input <= 0) return "-";
  return [input, output, cacheRead || input, cacheWrite || input].map((rate) => Number(rate.toPrecision(6))).join(",");
}

function lineOf(provider: string, model: Model): string {
  const tiers = model.cost.tiers.map((tier) => `${tier.inputTokensAbove}:${ratesOf(tier)}`);
  const sees = model.input.includes("image") ? "images" : "text";
  const abilities = [sees, thinkingOf(provider, model), effortsOf(model)];
  const limits = [model.contextWindow, model.maxTokens];
  return [`${provider}/${model.id}`, ...limits, ...abilities, ratesOf(model.cost), ...tiers].join(" ");
}

async function linesOf(provider: string, file: string): Promise<string[]> {
  const entries = Object.values(v.parse(SourceFile, await Bun.file(file).json())).flatMap(Object.values);
  const models = entries.filter(({ type }) => type === "chat").map((entry) => v.parse(Model, entry));
  const served = models.filter(({ id }) => provider !== "bedrock" || ON_BEDROCK.test(id));
  return served.map((model) => lineOf(provider, model)).sort();
}

// The source pins SDKs of its own, so it is installed for this run alone.
const folder = mkdtempSync(join(tmpdir(), "bmo-catalogue-"));
try {
  await Bun.write(join(folder, "package.json"), "{}");
  await Bun.$`${process.execPath} add --ignore-scripts ${SOURCE}@${process.argv[2] ?? "latest"}`.cwd(folder).quiet();
  const root = join(folder, "node_modules", SOURCE);
  const { version, license } = await Bun.file(join(root, "package.json")).json();
  const lines = [
    `# Written by scripts/catalogue.ts from the data of ${SOURCE} ${version} (${license} licence).`,
    "# model, window, longest reply, input, thinking, efforts, then US dollars for a million tokens",
    "# (input, output, cache read, cache write), and the same for prompts above each further size.",
  ];
  for (const [provider, file] of Object.entries(FILES)) {
    lines.push(...(await linesOf(provider, join(root, "dist/providers/data", `${file}.json`))));
  }
  await Bun.write(join(repository, "src/providers/catalogue.txt"), `${lines.join("\n")}\n`);
  console.log(`Wrote src/providers/catalogue.txt from ${SOURCE} ${version}.`);
} finally {
  rmSync(folder, { recursive: true, force: true });
}
