import * as v from "valibot";
import type { Place } from "../../core/effect.ts";
import { type Operation, operation } from "../../core/operation.ts";
import { shorten } from "../../core/words.ts";
import type { Hit, SearchResult } from "../../workspace/files.ts";
import { missing } from "../../workspace/read.ts";
import type { PartsFor } from "./change.ts";

const MAX_SHOWN = 200;
const MAX_LINE_LENGTH = 240;

interface Found extends SearchResult {
  total: number;
}

/** `isConcealed` tells secret and denied files, which a search leaves out. */
export function searchTool(partsFor: PartsFor, isConcealed: (place: Place) => boolean): Operation {
  return operation({
    summary:
      "Search contents by ripgrep regex, or list files when there is no pattern. Skips ignored and secret files.",
    input: v.object({ pattern: v.optional(v.string()), path: v.optional(v.string()), glob: v.optional(v.string()) }),
    names: { tool: "search" },
    listing: "resident",
    readOnly: true,
    subject: ({ pattern, path, glob }) => [pattern, glob, path].filter(Boolean).join("  "),
    async prepare(input, call) {
      const { workspace, mask } = partsFor(call.session);
      const present = ({ path, line, text }: Hit): Hit => ({
        path: workspace.show(path),
        line,
        text: text && shorten(mask.text(text), MAX_LINE_LENGTH),
      });
      const place = await workspace.locate(input.path || ".");
      const query = { path: place.path, pattern: input.pattern || undefined, glob: input.glob };

      async function run(): Promise<Found> {
        if (!(await workspace.files.status(place.path))) throw await missing(workspace, place.path);
        const { hits, complete } = await workspace.files.search(query, call.signal);
        // A file that was named has been judged as a read of its own.
        const isOpen = (path: string): boolean =>
          path === place.path ||
          !isConcealed({ path, alias: place.alias && place.alias + path.slice(place.path.length) });
        const byFile = Map.groupBy(hits, (hit) => hit.path);
        const visible = [...byFile.keys()]
          .filter(isOpen)
          .sort()
          .flatMap((path) => byFile.get(path) ?? []);
        return { hits: visible.slice(0, MAX_SHOWN).map(present), total: visible.length, complete };
      }
      return { effects: [{ kind: "read", ...place }], run };
    },
    render,
  });
}

function render({ hits, total, complete }: Found): string {
  if (total === 0 && complete) return "Nothing found. Try a looser pattern, (?i) for any case, or another path.";
  const lines = hits.map(({ path, line, text }) => (line ? `${path}:${line}:${text}` : path));
  if (total > hits.length || !complete) {
    lines.push(`[${hits.length} of ${complete ? "" : "more than "}${total} shown. Narrow the pattern, path or glob.]`);
  }
  return lines.join("\n");
}
