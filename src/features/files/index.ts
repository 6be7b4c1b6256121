import type { Feature } from "../../agent/index.ts";
import type { PartsFor } from "./change.ts";
import { editTool, multieditTool } from "./edit.ts";
import { patchTool } from "./patch.ts";
import { type Screen, searchTool } from "./search.ts";
import { viewTool } from "./view.ts";
import { writeTool } from "./write.ts";

export function filesFeature(partsFor: PartsFor, screen: Screen): Feature {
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
