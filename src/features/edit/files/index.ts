// This feature gives the model its tools to view, search and change files.
import { type AgentRuntime, defineFeature, type Feature } from "../../../agent/index.ts";
import type { GetFileContext } from "./context.ts";
import { createEditTool, createMultieditTool } from "./edit.ts";
import { createPatchTool } from "./patch.ts";
import { createSearchTool } from "./search.ts";
import { createViewTool } from "./view.ts";
import { createWriteTool } from "./write.ts";

export const filesFeature = defineFeature({
  name: "files",
  scope: "tree",
  create,
});

function create(agent: AgentRuntime): Feature {
  const { getTarget } = agent.service("staging");
  const getContext: GetFileContext = (session) => ({ ...getTarget(session), mask: agent.mask });
  return {
    operations: [
      createViewTool(getContext),
      createSearchTool(getContext, agent),
      createEditTool(getContext),
      createWriteTool(getContext),
      createMultieditTool(getContext),
      createPatchTool(getContext),
    ],
  };
}
