import type { Feature, Run } from "../../../../agent/index.ts";
import type { AnalysisEnv } from "../../../../analysis/command.ts";
import type { Effect } from "../../../../core/effect.ts";

/** Keeps policy abreast of git's settings when a file tool is about to be judged. A script does so itself. */
export function gitPlacesFeature(parts: Omit<AnalysisEnv, "signal">): Feature {
  /** The runs that have only read since they last looked. */
  const abreast = new WeakSet<Run>();
  const isPlainRead = (effect: Effect): boolean =>
    effect.kind === "read" &&
    !/[\\/]\.git|config[^\\/]*$/i.test(effect.path) &&
    !parts.rules.gitPlaces?.included.length;

  return {
    async beforeCall(run, { kind, effects }) {
      const onlyReads = effects.every(isPlainRead);
      if (!onlyReads) abreast.delete(run);
      if (kind === "execute" || effects.length === 0 || abreast.has(run)) return undefined;
      const { learnGitPlaces } = await import("../../../../analysis/git/repository.ts");
      await learnGitPlaces({ ...parts, signal: run.signal });
      if (onlyReads) abreast.add(run);
      return undefined;
    },
  };
}
