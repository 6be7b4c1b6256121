// Defines the `search` tool, which leaves out denied files, secret files and private keys.
import * as v from "valibot";
import { type AgentRuntime, type Operation, operation } from "../../../agent/index.ts";
import { plural, shorten } from "../../../core/format.ts";
import { isConcealed } from "../../../policy/paths.ts";
import type { FileHit, SearchResult } from "../../../workspace/files.ts";
import { explainMissingFile } from "../../../workspace/read.ts";
import { searchTexts } from "../../../workspace/search.ts";
import { ENCODING_ADVICE } from "../../../workspace/text.ts";
import { locateLoosely } from "../../../workspace/workspace.ts";
import { encodingName, type GetFileContext } from "./context.ts";

const MAX_SHOWN = 200;
const MAX_LINE_LENGTH = 240;
const MAX_UNKNOWN_NAMED = 5;

interface SearchOutput extends SearchResult {
  total: number;
  /** These are the files of unknown encoding that the result may be wrong about, if there are any. */
  unknown?: { count: number; first: string[] };
}

export function createSearchTool(getContext: GetFileContext, agent: AgentRuntime): Operation {
  const { isKey } = agent.service("secrets");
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
      const { workspace, mask } = getContext(call.session);
      const present = ({ path, line, text }: FileHit): FileHit => ({
        path: workspace.show(path),
        line,
        text: text && shorten(mask.text(text), MAX_LINE_LENGTH),
      });
      const place = await locateLoosely(workspace, input.path || ".");
      const query = { path: place.path, pattern: input.pattern || undefined, glob: input.glob };

      async function run(): Promise<SearchOutput> {
        if (!(await workspace.files.status(place.path))) throw await explainMissingFile(workspace, place.path);
        // A file that was named has been judged as a read of its own.
        const isOpen = (path: string): boolean =>
          path === place.path ||
          !isConcealed({ path, alias: place.alias && place.alias + path.slice(place.path.length) }, agent.rules);
        const search = { query, encoding: input.encoding || undefined, isOpen, signal: call.signal };
        const { hits, complete, unknown } = await searchTexts(workspace, search);
        const byFile = Map.groupBy(hits, (hit) => hit.path);
        const visible: FileHit[] = [];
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

function render(found: SearchOutput): string {
  if (!found.unknown) return renderHits(found);
  const { count, first } = found.unknown;
  const names = `${first.join(", ")}${count > first.length ? ", …" : ""}`;
  const cause = `Only ASCII can be matched in ${plural(count, "file")} whose encoding is unknown and not UTF-8`;
  return `${renderHits(found)}\n[${cause}: ${names}. ${ENCODING_ADVICE}]`;
}

function renderHits({ hits, total, complete }: SearchOutput): string {
  if (total === 0 && complete) return "Nothing found. Try a looser pattern, (?i) for any case, or another path.";
  const lines = hits.map(({ path, line, text }) => (line ? `${path}:${line}:${text}` : path));
  if (total > hits.length || !complete) {
    lines.push(`[${hits.length} of ${complete ? "" : "more than "}${total} shown. Narrow the pattern, path or glob.]`);
  }
  return lines.join("\n");
}
