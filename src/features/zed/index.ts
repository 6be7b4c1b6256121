import * as v from "valibot";
import { type AgentRuntime, type Feature, operation, status } from "../../agent/index.ts";
import type { Environment } from "../../config/dirs.ts";
import { nonEmptyText } from "../../config/fields.ts";
import type { EditorBuffers } from "../../workspace/buffers.ts";
import { freshSettings } from "./entries.ts";
import { renderConfigured, renderStatus } from "./render.ts";

/** `buffers` is there when an editor is connected over ACP, even one that offers none. */
export function zedFeature(agent: AgentRuntime, env: Environment, buffers?: EditorBuffers): Feature {
  const settings = v.optional(v.pipe(nonEmptyText, v.description("Zed's settings.json, if it is somewhere unusual")));
  return {
    operations: [
      operation({
        summary: "Add bmo to Zed's settings, as an agent and as an MCP server",
        input: v.object({ settings }),
        names: { cli: "zed configure" },
        needsNoConfig: true,
        run: async (input) => (await import("./configure.ts")).configure(agent, env, input.settings),
        render: renderConfigured,
      }),
      operation({
        summary: "Print the entries for Zed's settings",
        input: v.object({}),
        names: { cli: "zed print-config" },
        needsNoConfig: true,
        run: () => freshSettings(),
        render: (entries) => JSON.stringify(entries, null, 2),
      }),
      status({
        summary: "Show whether Zed is set up, and where edits go",
        input: v.object({}),
        names: { cli: "config show-zed", slash: "zed", tool: "get_zed_status", http: "GET /v1/zed-status" },
        run: async () => (await import("./status.ts")).zedStatus(agent, env, buffers),
        render: renderStatus,
      }),
    ],
  };
}
