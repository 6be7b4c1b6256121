import type { View } from "../../core/events.ts";
import type { Feature } from "../../core/feature.ts";
import { editTool, multieditTool } from "./edit.ts";
import { patchTool } from "./patch.ts";
import { repairWrites } from "./save.ts";
import { type SearchParts, searchTool } from "./search.ts";
import { viewTool } from "./view.ts";
import { writeTool } from "./write.ts";

const MAX_HANDED_OVER = 40;

/** The most recently changed comes last. */
const changedFiles: View<Set<string>> = {
  initial: () => new Set(),
  on: {
    "file.changed": (paths, { path }) => {
      paths.delete(path);
      paths.add(path);
    },
  },
};

export function filesFeature(parts: SearchParts): Feature {
  return {
    operations: [
      viewTool(parts),
      searchTool(parts),
      editTool(parts),
      writeTool(parts),
      multieditTool(parts),
      patchTool(parts),
    ],
    handover(session) {
      const changed = [...session.fold(changedFiles)].slice(-MAX_HANDED_OVER).map(parts.workspace.show);
      return changed.length > 0 ? `Files that you have changed: ${changed.join(", ")}` : undefined;
    },
    beforeRun: (run) => repairWrites(parts.workspace, run.session),
  };
}
