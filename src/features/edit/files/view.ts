// Defines the `view` tool, which shows a page of a file or a folder, or an image.
import * as v from "valibot";
import { type Operation, operation } from "../../../agent/index.ts";
import { Problem } from "../../../core/errors.ts";
import type { Session } from "../../../core/events.ts";
import { plural } from "../../../core/format.ts";
import { sha256 } from "../../../core/hash.ts";
import type { Image } from "../../../core/message.ts";
import type { FolderEntry } from "../../../workspace/files.ts";
import { MAX_LINE_LENGTH, numberLine, splitFileLines } from "../../../workspace/lines.ts";
import { decodeForTool, explainFileError, isImageName, prepareImage, readFile } from "../../../workspace/read.ts";
import { describeUnknownEncoding, UNKNOWN_ENCODING } from "../../../workspace/text.ts";
import { locateLoosely } from "../../../workspace/workspace.ts";
import { encodingName, type FileContext, filePath, type GetFileContext, mergeLineRanges } from "./context.ts";

const DEFAULT_LINES = 2000;
const MAX_CHARACTERS = 50_000;

const ViewInput = v.object({
  file_path: filePath,
  offset: v.optional(v.pipe(v.number(), v.integer(), v.minValue(0))),
  limit: v.optional(v.pipe(v.number(), v.integer(), v.minValue(1))),
  encoding: encodingName,
});
type ViewInput = v.InferOutput<typeof ViewInput>;

interface Page {
  lines: string[];
  from: number;
  total: number;
}

type ViewOutput =
  ({ kind: "text" | "folder"; encoding?: string } & Page) | { kind: "image"; path: string; image: Image };

export function createViewTool(getContext: GetFileContext): Operation {
  return operation({
    summary: "Read a file as numbered lines (offset is the first line), list a folder, or see an image.",
    input: ViewInput,
    names: { tool: "view" },
    kind: "read",
    isExposedByDefault: true,
    coversWholeFile: ({ offset, limit }) => !offset && !limit,
    listing: "resident",
    readOnly: true,
    subject: (input) => input.file_path,
    async prepare(input, call) {
      const context = getContext(call.session);
      const place = await locateLoosely(context.workspace, input.file_path);
      const run = (): Promise<ViewOutput> =>
        view(context, place.path, input, call.session).catch((error) => {
          throw explainFileError(error, context.workspace.show(place.path));
        });
      return { effects: [{ kind: "read", ...place }], run };
    },
    render,
    images: (viewed) => (viewed.kind === "image" ? [viewed.image] : []),
  });
}

async function view(
  { workspace, mask }: FileContext,
  path: string,
  range: ViewInput,
  session: Session,
): Promise<ViewOutput> {
  const name = workspace.show(path);
  if ((await workspace.files.status(path))?.kind === "folder") {
    const entries = (await workspace.files.list(path)).map(formatEntry).sort();
    return { kind: "folder", ...paginate(entries, range, (entry) => entry) };
  }

  const bytes = await readFile(workspace, path);
  if (isImageName(path)) return { kind: "image", path: name, image: await prepareImage(bytes, name) };
  const { shown, encoding } = decodeForTool(workspace, path, bytes, range.encoding);
  const lines = splitFileLines(shown);
  // A long line that is asked for alone may fill the page.
  const width = range.limit === 1 ? MAX_CHARACTERS - 100 : MAX_LINE_LENGTH;
  // A long line is masked before it is cut, which could otherwise leave half a secret.
  const page = paginate(lines, range, (line, number) => numberLine(mask.text(line), number, width));
  const uncut = page.lines.map((_, row) => page.from + row).filter((index) => (lines[index]?.length ?? 0) <= width);
  const ranges = mergeLineRanges(uncut.map((index) => [index, index + 1]));
  session.append("file.seen", { path, hash: sha256(bytes), ranges, total: page.total });
  return { kind: "text", ...page, encoding };
}

function formatEntry({ name, kind }: FolderEntry): string {
  return name + { file: "", folder: "/", link: "@", other: "" }[kind];
}

function paginate(all: string[], range: ViewInput, format: (line: string, number: number) => string): Page {
  const from = Math.max(0, (range.offset ?? 1) - 1);
  if (from > 0 && from >= all.length) {
    throw new Problem(`offset ${range.offset} is past the end, at line ${all.length}. Use a smaller offset.`);
  }
  const lines: string[] = [];
  let characters = 0;
  for (const line of all.slice(from, from + (range.limit ?? DEFAULT_LINES))) {
    const formatted = format(line, from + lines.length + 1);
    characters += formatted.length + 1;
    if (characters > MAX_CHARACTERS) break;
    lines.push(formatted);
  }
  return { lines, from, total: all.length };
}

function render(viewed: ViewOutput): string {
  if (viewed.kind === "image") return `Image ${viewed.path}`;
  const { lines, from, total, kind, encoding } = viewed;
  if (total === 0) return kind === "text" ? "[The file is empty.]" : "[The folder is empty.]";

  const end = from + lines.length;
  const left = kind === "text" ? plural(total - end, "more line") : plural(total - end, "more entry", "more entries");
  const notes = end < total ? [`[${left}. Go on with offset=${end + 1}.]`] : [];
  if (encoding === UNKNOWN_ENCODING) notes.push(`[${describeUnknownEncoding("This file")}]`);
  else if (encoding && encoding !== "UTF-8") notes.push(`[Read as ${encoding}.]`);
  return [...lines, ...notes].join("\n");
}
