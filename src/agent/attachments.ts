import type { Place } from "../core/effect.ts";
import { messageOf, UsageProblem } from "../core/errors.ts";
import { type Content, text } from "../core/message.ts";
import { formatSize } from "../core/words.ts";
import { deniedBy, isSecret } from "../policy/paths.ts";
import { withLineFeeds } from "../workspace/edit/lines.ts";
import { isImageName, prepareImage } from "../workspace/image.ts";
import { locateMeant } from "../workspace/names.ts";
import { readFile, requireText } from "../workspace/read.ts";
import { UNKNOWN, unknownNotice } from "../workspace/text.ts";
import type { AgentRuntime } from "./runtime.ts";

/** About a million tokens: more than any model's window takes. */
export const MAX_PROMPT_BYTES: number = 4 * 1024 * 1024;

const INLINE = /^data:(text|image)\/\*;name=([^;]*);base64,/;

/** What can be attached in place of a path, for content that is in no file. */
export function inlineAttachment(kind: "text" | "image", name: string, base64: string): string {
  return `data:${kind}/*;name=${encodeURIComponent(name.toWellFormed())};base64,${base64}`;
}

/** Refuses a file under `denied_paths`, whoever names it. */
async function locateAllowed({ ownFiles, rules }: AgentRuntime, name: string): Promise<Place> {
  const place = await locateMeant(ownFiles, name);
  const pattern = deniedBy(place, rules);
  if (pattern === undefined) return place;
  throw new UsageProblem(
    `${ownFiles.show(place.path)} is under "${pattern}" in denied_paths. Send the task without it.`,
  );
}

/** Refuses in the same way, and says whether the file is a secret one. */
export async function screenFile(parts: AgentRuntime, name: string): Promise<{ is_secret: boolean }> {
  return { is_secret: isSecret(await locateAllowed(parts, name), parts.rules) };
}

/** The user's words and the files that they attached. Naming a file is their approval to read it, unless it is denied. */
export async function promptContent(parts: AgentRuntime, words: string, attached: string[]): Promise<Content[]> {
  const content: Content[] = [text(words)];
  for (const given of attached) {
    const [head, kind, label = ""] = INLINE.exec(given) ?? [];
    const name = head ? decodeURIComponent(label) : given;
    try {
      const source = head
        ? { name, isImage: kind === "image", bytes: Buffer.from(given.slice(head.length), "base64") }
        : await fromFile(parts, name);
      content.push(...(await attachment(source)));
    } catch (error) {
      throw new UsageProblem(`Cannot attach ${name}: ${messageOf(error)}`);
    }
  }
  const size = content.reduce((sum, part) => sum + (part.type === "text" ? Buffer.byteLength(part.text) : 0), 0);
  if (size <= MAX_PROMPT_BYTES) return content;
  throw new UsageProblem(
    `The task and its attachments come to ${formatSize(size)}, over the limit of ${formatSize(MAX_PROMPT_BYTES)}. ` +
      "Name large files in the task instead, and bmo will read the parts that it needs.",
  );
}

interface Source {
  name: string;
  isImage: boolean;
  bytes: Uint8Array;
  encoding?: string;
}

async function fromFile(parts: AgentRuntime, name: string): Promise<Source> {
  const { ownFiles: workspace } = parts;
  const { path } = await locateAllowed(parts, name);
  const bytes = await readFile(workspace, path);
  return { name: workspace.show(path), isImage: isImageName(path), bytes, encoding: workspace.encodings.of(path) };
}

async function attachment({ name, isImage, bytes, encoding }: Source): Promise<Content[]> {
  const tag = `<attachment path=${JSON.stringify(name)}`;
  if (isImage) return [text(`${tag} />`), await prepareImage(bytes, name)];
  const file = requireText(bytes, name, encoding);
  const notice = file.encoding === UNKNOWN ? `\n[${unknownNotice(name)}]` : "";
  return [text(`${tag}>\n${withLineFeeds(file.shown)}\n</attachment>${notice}`)];
}
