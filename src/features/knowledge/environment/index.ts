// Tells the model where and when it is, and in which mode.
import { type AgentRuntime, defineFeature, type Feature } from "../../../agent/index.ts";
import type { Mode, PromptSection } from "../../../core/events.ts";

const MODE_TEXTS: Record<Mode, string> = {
  code: "Mode: code.",
  plan: "Mode: plan. Nothing can be changed. Investigate, then answer with a plan.",
  chat: "Mode: chat. Nothing can be changed. Read what you need, then answer.",
};

export const environmentFeature = defineFeature({ name: "environment", scope: "tree", create });

function create({ workspace: { root, cwd } }: AgentRuntime): Feature {
  const repository = root === cwd ? "" : `, in the workspace ${root}`;
  return {
    promptSections: async (run): Promise<PromptSection[]> => [
      { topic: "place", text: `Working folder: ${cwd}${repository}. Platform: ${process.platform}.` },
      // Loading the time zones would add a tenth to the time that bmo takes to start.
      { topic: "date", text: `Today is ${new Date().toISOString().slice(0, 10)} (UTC).` },
      { topic: "mode", text: MODE_TEXTS[run.mode] },
    ],
  };
}
