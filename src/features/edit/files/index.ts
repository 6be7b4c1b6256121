import { type AgentRuntime, defineFeature, type Feature } from "../../../agent/index.ts";
import { isConcealed } from "../../../policy/paths.ts";
import type { PartsFor } from "./change.ts";
import { editTool, multieditTool } from "./edit.ts";
import { patchTool } from "./patch.ts";
import { type Screen, searchTool } from "./search.ts";
import { viewTool } from "./view.ts";
import { writeTool } from "./write.ts";

export const filesFeature = defineFeature({
  name: "files",
  scope: "tree",
  create,
});

function create(agent: AgentRuntime): Feature {
  const { placeFor } = agent.service("staging");
  const partsFor: PartsFor = (session) => ({ ...placeFor(session), mask: agent.mask });
  const screen: Screen = {
    isConcealed: (place) => isConcealed(place, agent.rules),
    isKey: agent.service("secrets").isKey,
  };
  return {
    operations: [
      viewTool(partsFor),
      searchTool(partsFor, screen),
      editTool(partsFor),
      writeTool(partsFor),
      multieditTool(partsFor),
      patchTool(partsFor),
    ],
  };
}
