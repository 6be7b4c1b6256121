import { existsSync } from "node:fs";
import { join } from "node:path";
import type { AgentRuntime, Feature } from "../../agent/index.ts";
import type { FindEmbedder } from "../../core/embedder.ts";
import { Problem } from "../../core/errors.ts";
import { StorageProblem } from "../../store/database.ts";
import type { Memory } from "./memory.ts";
import { memoryOperations } from "./operations.ts";

/** Facts that outlast a session. Until the first is saved, a prompt costs one look for their file. */
export function memoryFeature(agent: AgentRuntime, findEmbedder: FindEmbedder): Feature {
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
