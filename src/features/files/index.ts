import type { Place } from "../../core/effect.ts";
import type { View } from "../../core/events.ts";
import type { Feature } from "../../core/feature.ts";
import { isAboutContent } from "../../core/file-state.ts";
import type { PartsFor } from "./change.ts";
import { editTool, multieditTool } from "./edit.ts";
import { patchTool } from "./patch.ts";
import { searchTool } from "./search.ts";
import { viewTool } from "./view.ts";
import { writeTool } from "./write.ts";

const MAX_HANDED_OVER = 40;

const lastChanged: View<{ paths: string[] }> = {
  name: "lastChanged",
  initial: () => ({ paths: [] }),
  on: {
    "files.changed": (state, { changes }) => {
      const paths = new Set(changes.filter(isAboutContent).map((change) => change.path));
      state.paths = [...state.paths.filter((path) => !paths.has(path)), ...paths].slice(-MAX_HANDED_OVER);
    },
  },
};

export function filesFeature(partsFor: PartsFor, isConcealed: (place: Place) => boolean): Feature {
  return {
    operations: [
      viewTool(partsFor),
      searchTool(partsFor, isConcealed),
      editTool(partsFor),
      writeTool(partsFor),
      multieditTool(partsFor),
      patchTool(partsFor),
    ],
    handover(session) {
      const changed = session.fold(lastChanged).paths.map(partsFor(session).workspace.show);
      return changed.length > 0 ? `Files that you have changed: ${changed.join(", ")}` : undefined;
    },
  };
}
