import * as v from "valibot";
import {
  type AgentRuntime,
  defineFeature,
  type Feature,
  operation,
  type Services,
  status,
} from "../../../agent/index.ts";
import { nonEmptyText } from "../../../config/fields.ts";
import { freshSettings } from "./entries.ts";
import { settingsFile } from "./location.ts";
import { renderConfigured, renderStatus } from "./render.ts";

export const zedFeature = defineFeature({
  name: "zed",
  scope: "project",
  help: { zed: ["Connect other programs", 10] },
  create,
});

function create(agent: AgentRuntime): Feature & { service: Services["zed"] } {
  // `buffers` is there when an editor is connected over ACP, even one that offers none.
  const { env, buffers } = agent.options;
  const settings = v.optional(v.pipe(nonEmptyText, v.description("Zed's settings.json, if it is somewhere unusual")));
  return {
    service: { findSettingsFile: () => settingsFile(env) },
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
