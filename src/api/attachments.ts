// Builds the content of a prompt from the user's words and the files that they attach.
import type { AgentRuntime } from "../agent/runtime.ts";
import type { Place } from "../core/effect.ts";
import { getErrorMessage, Refusal, UsageProblem } from "../core/errors.ts";
import { formatSize } from "../core/format.ts";
import { type Content, MAX_PROMPT_BYTES, text } from "../core/message.ts";
import { isWithin } from "../core/paths.ts";
import { findDenial, isConcealed } from "../policy/paths.ts";
import { withLineFeeds } from "../workspace/lines.ts";
import { isImageName, prepareImage, readFile, requireText } from "../workspace/read.ts";
import { describeUnknownEncoding, UNKNOWN_ENCODING } from "../workspace/text.ts";
import { locateLoosely } from "../workspace/workspace.ts";

const INLINE = /^data:(text|image)\/\*;name=([^;]*);base64,/;

/** Gives what can be attached in place of a path, for content that is in no file. */
export function inlineAttachment(kind: "text" | "image", name: string, base64: string): string {
  return `data:${kind}/*;name=${encodeURIComponent(name.toWellFormed())};base64,${base64}`;
}

/** Refuses a file under `denied_paths`, whoever names it. */
export async function locateAllowed({ ownFiles, rules }: AgentRuntime, name: string): Promise<Place> {
  const place = await locateLoosely(ownFiles, name);
  const pattern = findDenial(place, rules);
  if (pattern === undefined) return place;
  throw new UsageProblem(
    `${ownFiles.show(place.path)} is under "${pattern}" in denied_paths. Send the task without it.`,
  );
}

/**
 * Joins the user's words and the files that they attached. To name a file is to approve its reading, unless it is
 * denied. A sender that is `confined` may attach only what the agent could read in the workspace unasked.
 */
export async function buildPromptContent(
  agent: AgentRuntime,
  { text: words, attach: attached, confined }: { text: string; attach: string[]; confined: boolean },
): Promise<Content[]> {
  const { ownFiles, rules } = agent;
  for (const name of confined ? attached : []) {
    const place = await locateLoosely(ownFiles, name);
    if (isWithin(ownFiles.root, place.path) && !isConcealed(place, rules)) continue;
    throw new Refusal(
      `${name} is secret, denied or outside the workspace. Name it in the text instead of attaching it.`,
    );
  }

  const content: Content[] = [text(words)];
  for (const given of attached) {
    const [head, kind, label = ""] = INLINE.exec(given) ?? [];
    const name = head ? decodeURIComponent(label) : given;
    try {
      const source = head
        ? { name, isImage: kind === "image", bytes: Buffer.from(given.slice(head.length), "base64") }
        : await fromFile(agent, name);
      content.push(...(await attachment(source)));
    } catch (error) {
      throw new UsageProblem(`Cannot attach ${name}: ${getErrorMessage(error)}`);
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

async function fromFile(agent: AgentRuntime, name: string): Promise<Source> {
  const { ownFiles: workspace } = agent;
  const { path } = await locateAllowed(agent, name);
  const bytes = await readFile(workspace, path);
  return { name: workspace.show(path), isImage: isImageName(path), bytes, encoding: workspace.encodings.of(path) };
}

async function attachment({ name, isImage, bytes, encoding }: Source): Promise<Content[]> {
  const tag = `<attachment path=${JSON.stringify(name)}`;
  if (isImage) return [text(`${tag} />`), await prepareImage(bytes, name)];
  const file = requireText(bytes, name, encoding);
  const notice = file.encoding === UNKNOWN_ENCODING ? `\n[${describeUnknownEncoding(name)}]` : "";
  return [text(`${tag}>\n${withLineFeeds(file.shown)}\n</attachment>${notice}`)];
}
