import type { Session, View } from "../../../core/events.ts";

interface Sighting {
  path: string;
  hash: string;
  /** Each from one line up to but not including another, counted from 0. */
  ranges: [number, number][];
  total: number;
}

declare module "../../../core/events.ts" {
  interface Events {
    "file.seen": Sighting;
  }
}

/** For each file, what the model has seen of the last content that it saw. */
const sightings: View<Map<string, Sighting>> = {
  name: "sightings",
  exactPaths: true,
  initial: () => new Map(),
  on: {
    "file.seen": (files, sighting) => {
      const earlier = files.get(sighting.path);
      const ranges = joined([...sighting.ranges, ...(earlier?.hash === sighting.hash ? earlier.ranges : [])]);
      files.set(sighting.path, { ...sighting, ranges });
    },
  },
};

/** In order, with those that touch or overlap as one. */
export function joined(ranges: Sighting["ranges"]): Sighting["ranges"] {
  const whole: Sighting["ranges"] = [];
  for (const [from, to] of ranges.sort(([a], [b]) => a - b)) {
    const last = whole.at(-1);
    if (last && from <= last[1]) last[1] = Math.max(last[1], to);
    else whole.push([from, to]);
  }
  return whole;
}

export type Knowledge = "whole" | "part" | "stale" | "none";

/** How much the session has seen of the content with this hash. */
export function knowledgeOf(session: Session, path: string, hash: string): Knowledge {
  const seen = session.fold(sightings).get(path);
  if (!seen) return "none";
  if (seen.hash !== hash) return "stale";
  const [from, to] = seen.ranges[0] ?? [0, 0];
  return from === 0 && to >= seen.total ? "whole" : "part";
}

export function markSeenWhole(session: Session, path: string, hash: string): void {
  session.append("file.seen", { path, hash, ranges: [[0, Number.MAX_SAFE_INTEGER]], total: 0 });
}
