import { existsSync } from "node:fs";
import { join } from "node:path";
import { type AgentRuntime, defineFeature, type Feature } from "../../../agent/index.ts";
import { Problem } from "../../../core/errors.ts";
import { StorageProblem } from "../../../store/database.ts";
import type { Memory } from "./memory.ts";
import { memoryOperations } from "./operations.ts";

/** Facts that outlast a session. Until the first is saved, a prompt costs one look for their file. */
export const memoryFeature = defineFeature({
  name: "memory",
  scope: "project",
  dataFiles: { "memory\\.db(-wal|-shm|-journal)?": { databaseWith: "facts_by_gist" } },
  help: { memory: ["Work", 80] },
  create,
});

function create(agent: AgentRuntime): Feature {
  const { findEmbedder } = agent.service("semantic");
  const file = join(agent.rules.dirs.data, "memory.db");
  const isRecalling = !agent.config.options.disabled_tools.includes("memory_search");
  let opening: Promise<Memory> | undefined;

  function open(): Promise<Memory> {
    opening ??= import("./memory.ts").then(({ Memory }) => new Memory(file, agent, findEmbedder));
    return opening;
  }

  return {
    operations: memoryOperations(open, agent.rules.root),

    async beforePrompt(run, prompt) {
      // A sub-agent may be one that talks to the web, so it is told only what its parent chooses.
      if (!isRecalling || run.parent || !existsSync(file)) return;
      try {
        await (await open()).recall(run, prompt);
      } catch (error) {
        if (!(error instanceof Problem) || error instanceof StorageProblem) throw error;
        run.session.append("warning.raised", { text: `Nothing was recalled. ${error.message}` });
      }
    },

    close: async () => (await opening)?.close(),
  };
}
