import type { Session, View } from "../../core/events.ts";

interface Sighting {
  path: string;
  hash: string;
  /** Lines `from` up to but not including `to`, counted from 0, of `total`. */
  from: number;
  to: number;
  total: number;
}

declare module "../../core/events.ts" {
  interface Events {
    "file.seen": Sighting;
  }
}

/** For each file, what the model has seen of the last content that it saw. */
const sightings: View<Map<string, Sighting[]>> = {
  initial: () => new Map(),
  on: {
    "file.seen": (files, sighting) => {
      const isOther = ({ hash, from, to }: Sighting): boolean =>
        hash === sighting.hash && (from !== sighting.from || to !== sighting.to);
      files.set(sighting.path, [...(files.get(sighting.path) ?? []).filter(isOther), sighting]);
    },
  },
};

export type Knowledge = "whole" | "part" | "stale" | "none";

/** How much the session has seen of the content with this hash. */
export function knowledgeOf(session: Session, path: string, hash: string): Knowledge {
  const seen = session.fold(sightings).get(path) ?? [];
  if (!seen[0]) return "none";
  if (seen[0].hash !== hash) return "stale";
  const reach = seen
    .toSorted((a, b) => a.from - b.from)
    .reduce((end, { from, to }) => (from <= end ? Math.max(end, to) : end), 0);
  return reach >= seen[0].total ? "whole" : "part";
}

export function markSeenWhole(session: Session, path: string, hash: string): void {
  session.append("file.seen", { path, hash, from: 0, to: 0, total: 0 });
}
