// The journal's lines, as the agent and the features word their events.
import { collectWordings, type FeatureManifest, type JournalLine } from "../../../agent/index.ts";
import { memoizeWeakly } from "../../../core/memo.ts";
import { type Series, series } from "./series.ts";

export const journalLines: (manifests: readonly FeatureManifest[]) => Series<JournalLine> = memoizeWeakly(
  (manifests) => {
    const makers = Object.entries(collectWordings(manifests)).flatMap(([type, { journal }]) =>
      journal ? [[type, journal]] : [],
    );
    return series("journal", Object.fromEntries(makers));
  },
);
