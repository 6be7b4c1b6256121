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
import type { Searcher } from "./searcher.ts";
import { embeddingSetting } from "./settings.ts";
import { describeFound, describeStatus } from "./wording.ts";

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
  const surroundings = { env: agent.options.env, commandEnv: agent.commandEnv };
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
        searcher ??= import("./searcher.ts").then(({ Searcher }) => new Searcher(agent, surroundings));
        return (await searcher).search(query, top_k, {
          signal: call.signal,
          authorize: (effects) => call.authorize(effects),
          progress: (text) => call.session.publish({ type: "delta.output", data: { callId: call.id, text } }),
        });
      },
    }),
    render: describeFound,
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
    run: async () => (await import("./status.ts")).statusOf(agent, await searcher),
    render: describeStatus,
  });

  const download = operation({
    summary: "Download the embedding model, or verify the one on disk",
    input: v.object({}),
    names: { cli: "embedding download" },
    run: async (_, call) => {
      const [{ downloadForUser }, { locateModel }] = await Promise.all([
        import("./model/command.ts"),
        import("./model/location.ts"),
      ]);
      return downloadForUser(locateModel(agent), surroundings.env, call);
    },
    render: ({ model, folder, downloaded }) =>
      downloaded ? `Downloaded ${model} to ${folder}.` : `${model} is ready in ${folder}.`,
  });

  async function findEmbedder(): Promise<Embedder | undefined> {
    if (!embeddingSetting.read(agent.config).enabled) return undefined;
    const { filesIn, locateModel } = await import("./model/location.ts");
    const files = filesIn(locateModel(agent).folder);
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
