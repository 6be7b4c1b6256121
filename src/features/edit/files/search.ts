// Defines the `search` tool. What it does is in `searching/`, which loads at the first search.
import * as v from "valibot";
import { type AgentRuntime, type Operation, operation } from "../../../agent/index.ts";
import { locateLoosely } from "../../../workspace/workspace.ts";
import { encodingName, type GetFileContext } from "./context.ts";
import type { SearchReport } from "./searching/scope.ts";

export function createSearchTool(getContext: GetFileContext, agent: AgentRuntime): Operation {
  return operation({
    summary:
      "Search contents by ripgrep regex, or list files when there is no pattern. Skips ignored and secret files.",
    input: v.object({
      pattern: v.optional(v.string()),
      path: v.optional(v.string()),
      glob: v.optional(v.string()),
      context: v.optional(v.pipe(v.number(), v.integer(), v.minValue(0))),
      encoding: encodingName,
    }),
    names: { tool: "search" },
    kind: "search",
    isExposedByDefault: true,
    listing: "resident",
    readOnly: true,
    subject: ({ pattern, path, glob }) => [pattern, glob, path].filter(Boolean).join("  "),
    async prepare(input, { session, signal }) {
      const { workspace } = getContext(session);
      const place = await locateLoosely(workspace, input.path || ".");
      const run = async (): Promise<SearchReport> =>
        (await import("./searching/index.ts")).runSearch(input, { agent, workspace, place, signal });
      return { effects: [{ kind: "read", ...place }], run };
    },
    render: ({ lines, notes }) => [...lines, ...notes.map((note) => `[${note}]`)].join("\n"),
  });
}
