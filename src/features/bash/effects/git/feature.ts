import type { Feature } from "../../../../core/feature.ts";
import type { Scene } from "../command.ts";

/** Keeps policy abreast of git's settings when a file tool is about to be judged. A script does so itself. */
export function gitPlacesFeature(parts: Omit<Scene, "signal">): Feature {
  return {
    async beforeCall({ signal }, { tool, effects }) {
      if (tool === "bash" || effects.length === 0) return undefined;
      const { learnGitPlaces } = await import("./special.ts");
      await learnGitPlaces({ ...parts, signal });
      return undefined;
    },
  };
}
