import { messageOf, UsageProblem } from "../core/errors.ts";
import { type Content, text } from "../core/message.ts";
import { formatSize } from "../core/words.ts";
import { withLineFeeds } from "../workspace/edit/lines.ts";
import { isImageName, prepareImage } from "../workspace/image.ts";
import { readFile, requireText } from "../workspace/read.ts";
import type { Workspace } from "../workspace/workspace.ts";

/** About a million tokens: more than any model's window takes. */
export const MAX_PROMPT_BYTES: number = 4 * 1024 * 1024;

/** The user's words and the files that they attached. Naming a file is their approval to read it. */
export async function promptContent(workspace: Workspace, words: string, attached: string[]): Promise<Content[]> {
  const content: Content[] = [text(words)];
  for (const name of attached) {
    try {
      content.push(...(await attachment(workspace, name)));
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

async function attachment(workspace: Workspace, name: string): Promise<Content[]> {
  const { path } = await workspace.locate(name);
  const bytes = await readFile(workspace, path);
  const tag = `<attachment path=${JSON.stringify(workspace.show(path))}`;
  if (isImageName(path)) return [text(`${tag} />`), await prepareImage(bytes, name)];
  return [text(`${tag}>\n${withLineFeeds(requireText(bytes, name).shown)}\n</attachment>`)];
}
