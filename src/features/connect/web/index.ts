import * as v from "valibot";
import { type AgentRuntime, DELEGATING_DEPTH, defineFeature, type Feature, operation } from "../../../agent/index.ts";
import { webSetting } from "./settings.ts";
import { guarded, missingSetting, textUpTo, webTools } from "./tools.ts";

/** Fetching, searching, and a sub-agent that does both. */
export const webFeature = defineFeature({
  name: "web",
  scope: "project",
  settings: [webSetting],
  conditionalTools: ["web_search", "agentic_fetch"],
  create,
});

function create(agent: AgentRuntime): Feature {
  const { mask } = agent;
  const { env } = agent.options;
  const settings = webSetting.read(agent.config);
  const disabled = agent.config.options.disabled_tools;
  const parts = { settings, env, mask };

  const agenticFetch = operation({
    summary:
      "Have a sub-agent search and read the web, and get only its answer and sources, which spares your context. " +
      "It sees only the prompt, and the url to begin at if you give one.",
    input: v.object({ prompt: textUpTo(20_000), url: v.optional(textUpTo(8000)) }),
    names: { tool: "agentic_fetch" },
    kind: "fetch",
    listing: "indexed",
    maxDepth: DELEGATING_DEPTH,
    subject: (input) => input.prompt,
    prepare: (task, call) => guarded(async () => (await import("./research.ts")).research(agent, parts, task, call)),
    render: ({ report }) => report,
    exitCode: ({ isAnswered }) => (isAnswered ? 0 : 1),
  });

  return {
    operations: [...webTools(parts), ...(disabled.includes("web_fetch") ? [] : [agenticFetch])],

    async beforeRun({ session, parent }) {
      const missing = missingSetting(settings);
      if (!missing || parent || disabled.includes("web_search")) return;
      session.append("warning.raised", { text: `web_search is not offered, since ${missing} is not set.` });
    },
  };
}
