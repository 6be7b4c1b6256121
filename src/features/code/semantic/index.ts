// Declares semantic search, its status, the command that downloads its model, and an embedder for other features.
import * as v from "valibot";
import {
  type AgentRuntime,
  defineFeature,
  type Feature,
  operation,
  type Services,
  status,
} from "../../../agent/index.ts";
import { count, nonEmptyText } from "../../../config/fields.ts";
import type { Embedder } from "../../../core/embedder.ts";
import { plural } from "../../../core/format.ts";
import type { Searcher, SearchOutcome } from "./searcher.ts";
import { embeddingSetting } from "./settings.ts";
import type { EmbeddingStatus } from "./status.ts";

const MAX_QUERY_LENGTH = 2000;
const MAX_RESULTS = 20;

export const semanticFeature = defineFeature({
  name: "semantic",
  scope: "tree",
  settings: [embeddingSetting],
  conditionalTools: ["semantic_search"],
  create,
});

function create(agent: AgentRuntime): Feature & { service: Services["semantic"] } {
  const environments = { env: agent.options.env, commandEnv: agent.commandEnv };
  let searcher: Promise<Searcher> | undefined;
  let embedder: Promise<Embedder | undefined> | undefined;

  const search = operation({
    summary:
      "Find code by what it does, described in plain words, when you do not know its names. " +
      "Skips ignored and secret files.",
    input: v.object({
      query: v.pipe(nonEmptyText, v.maxLength(MAX_QUERY_LENGTH, `must be at most ${MAX_QUERY_LENGTH} characters`)),
      top_k: v.optional(v.pipe(count, v.maxValue(MAX_RESULTS, `must be at most ${MAX_RESULTS}`)), 8),
    }),
    names: { tool: "semantic_search" },
    kind: "search",
    listing: "indexed",
    readOnly: true,
    subject: ({ query }) => query,
    prepare: async ({ query, top_k }, call) => ({
      effects: [{ kind: "read", path: agent.rules.root }],
      async run() {
        searcher ??= import("./searcher.ts").then(({ Searcher }) => new Searcher(agent, environments));
        return (await searcher).search(query, top_k, {
          signal: call.signal,
          authorize: (effects) => call.authorize(effects),
          progress: (text) => call.session.publish({ type: "delta.output", data: { callId: call.id, text } }),
        });
      },
    }),
    render: formatResults,
  });

  const show = status({
    summary: "Show the embedding model, the index of semantic search, and its sidecar",
    input: v.object({}),
    names: {
      cli: "config show-embedding",
      slash: "embedding",
      tool: "get_embedding_status",
      http: "GET /v1/embedding-status",
    },
    run: async () => (await import("./status.ts")).readEmbeddingStatus(agent, await searcher),
    render: describeStatus,
  });

  const download = operation({
    summary: "Download the embedding model, or verify the one on disk",
    input: v.object({}),
    names: { cli: "embedding download" },
    run: async (_, call) => (await import("./model/download.ts")).downloadForUser(agent, call),
    render: ({ model, folder, downloaded }) =>
      downloaded ? `Downloaded ${model} to ${folder}.` : `${model} is ready in ${folder}.`,
  });

  async function findEmbedder(): Promise<Embedder | undefined> {
    if (!embeddingSetting.read(agent.config).enabled) return undefined;
    const { findModelFiles, locateModel } = await import("./model/location.ts");
    const files = findModelFiles(locateModel(agent).folder);
    // A model that does not load is reported by a search, and by `bmo embedding download`.
    if (files)
      embedder ??= import("./model/model.ts").then(({ loadEmbedder }) => loadEmbedder(files).catch(() => undefined));
    return embedder;
  }

  const showAgain = { ...show, isStatus: false, names: { cli: "embedding status" } };
  // Over ssh the project's files are not on this machine.
  const operations = [...(agent.service("sandbox").isLocal ? [search] : []), show, showAgain, download];
  return { operations, service: { findEmbedder }, close: async () => (await searcher)?.close() };
}

function formatResults({ results, notes }: SearchOutcome): string {
  const blocks = results.map(({ path, start, end, excerpt }) =>
    [`${path}:${start}-${end}`, ...excerpt.map(({ line, text }) => `${line}: ${text}`)].join("\n"),
  );
  if (blocks.length === 0) blocks.push("Nothing found. Try other words, or search with a pattern.");
  return [...blocks, ...notes.map((note) => `[${note}]`)].join("\n\n");
}

function describeStatus(status: EmbeddingStatus): string {
  const { enabled, model, index, max_chunks, sidecar_pid, problem } = status;
  const absence = model.on_hub
    ? "not downloaded. The first search asks to, or run `bmo embedding download`"
    : `not found in ${model.folder}`;
  const contents = index && `${plural(index.files, "file")}, ${index.chunks} of at most ${plural(max_chunks, "chunk")}`;
  return [
    `Embedding: ${enabled ? "enabled" : "disabled, so searches rank by keywords only"}`,
    `Model:     ${model.name}, ${model.on_disk ? `in ${model.folder}` : absence}`,
    `Index:     ${index ? `${contents}, in ${index.folder}` : "none yet. The first search builds it"}`,
    index?.files_waiting && `Building:  ${plural(index.files_waiting, "file")} to go`,
    `Sidecar:   ${sidecar_pid ? `running as process ${sidecar_pid}` : "not running in this bmo"}`,
    problem && `Problem:   ${problem}`,
  ]
    .filter(Boolean)
    .join("\n");
}
