import type { Feature } from "../../core/feature.ts";
import { editTool, multieditTool } from "./edit.ts";
import { repairWrites } from "./save.ts";
import { type SearchParts, searchTool } from "./search.ts";
import { viewTool } from "./view.ts";
import { writeTool } from "./write.ts";

export function filesFeature(parts: SearchParts): Feature {
  return {
    operations: [viewTool(parts), searchTool(parts), editTool(parts), writeTool(parts), multieditTool(parts)],
    beforeRun: (run) => repairWrites(parts.workspace, run.session),
  };
}
