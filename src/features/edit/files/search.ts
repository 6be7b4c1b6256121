import * as v from "valibot";
import { type Operation, operation } from "../../../agent/index.ts";
import type { Place } from "../../../core/effect.ts";
import { plural, shorten } from "../../../core/format.ts";
import type { Hit, SearchResult } from "../../../workspace/files.ts";
import { locateMeant } from "../../../workspace/names.ts";
import { missing } from "../../../workspace/read.ts";
import { searchTexts } from "../../../workspace/search.ts";
import { HOW_TO_NAME } from "../../../workspace/text.ts";
import type { PartsFor } from "./change.ts";
import { encodingName } from "./fields.ts";

const MAX_SHOWN = 200;
const MAX_LINE_LENGTH = 240;
const MAX_UNKNOWN_NAMED = 5;

interface Found extends SearchResult {
  total: number;
  /** The files of unknown encoding that the result may be wrong about, if there are any. */
  unknown?: { count: number; first: string[] };
}

/** Tells which files a search leaves out. */
export interface Screen {
  /** Whether it is denied, or secret by its name. */
  isConcealed(place: Place): boolean;
  /** Whether it holds a private key. Any other secret in it is masked from then on. */
  isKey(path: string): Promise<boolean>;
}

export function searchTool(partsFor: PartsFor, { isConcealed, isKey }: Screen): Operation {
  return operation({
    summary:
      "Search contents by ripgrep regex, or list files when there is no pattern. Skips ignored and secret files.",
    input: v.object({
      pattern: v.optional(v.string()),
      path: v.optional(v.string()),
      glob: v.optional(v.string()),
      encoding: encodingName,
    }),
    names: { tool: "search" },
    kind: "search",
    isExposedByDefault: true,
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
      const place = await locateMeant(workspace, input.path || ".");
      const query = { path: place.path, pattern: input.pattern || undefined, glob: input.glob };

      async function run(): Promise<Found> {
        if (!(await workspace.files.status(place.path))) throw await missing(workspace, place.path);
        // A file that was named has been judged as a read of its own.
        const isOpen = (path: string): boolean =>
          path === place.path ||
          !isConcealed({ path, alias: place.alias && place.alias + path.slice(place.path.length) });
        const search = { query, encoding: input.encoding || undefined, isOpen, signal: call.signal };
        const { hits, complete, unknown } = await searchTexts(workspace, search);
        const byFile = Map.groupBy(hits, (hit) => hit.path);
        const visible: Hit[] = [];
        for (const path of [...byFile.keys()].filter(isOpen).sort()) {
          const showsLines = query.pattern && path !== place.path && visible.length < MAX_SHOWN;
          if (!showsLines || !(await isKey(path))) visible.push(...(byFile.get(path) ?? []));
        }
        const found = { hits: visible.slice(0, MAX_SHOWN).map(present), total: visible.length, complete };
        const first = unknown.slice(0, MAX_UNKNOWN_NAMED).map(workspace.show);
        return unknown.length > 0 ? { ...found, unknown: { count: unknown.length, first } } : found;
      }
      return { effects: [{ kind: "read", ...place }], run };
    },
    render,
  });
}

function render(found: Found): string {
  if (!found.unknown) return renderHits(found);
  const { count, first } = found.unknown;
  const names = `${first.join(", ")}${count > first.length ? ", …" : ""}`;
  const cause = `Only ASCII can be matched in ${plural(count, "file")} whose encoding is unknown and not UTF-8`;
  return `${renderHits(found)}\n[${cause}: ${names}. ${HOW_TO_NAME}]`;
}

function renderHits({ hits, total, complete }: Found): string {
  if (total === 0 && complete) return "Nothing found. Try a looser pattern, (?i) for any case, or another path.";
  const lines = hits.map(({ path, line, text }) => (line ? `${path}:${line}:${text}` : path));
  if (total > hits.length || !complete) {
    lines.push(`[${hits.length} of ${complete ? "" : "more than "}${total} shown. Narrow the pattern, path or glob.]`);
  }
  return lines.join("\n");
}
