import type { Table } from "./settings.ts";

/** The agents that exist without any configuration, as the lowest layer of it. */
export const BUILT_IN_AGENTS: Table = {
  coder: { description: "Reads, changes and tests code" },
  task: {
    description: "Read-only research",
    prompt: "You research and report. Change nothing. Answer with what you found, citing paths and lines.",
    tools: { allowed: ["view", "search"] },
  },
};
