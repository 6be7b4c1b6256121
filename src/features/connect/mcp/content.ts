import * as v from "valibot";
import { getErrorMessage } from "../../../core/errors.ts";
import { formatSize } from "../../../core/format.ts";
import type { Mask } from "../../../core/mask.ts";
import type { Image } from "../../../core/message.ts";
import { prepareImage } from "../../../workspace/image.ts";

const MOST_IMAGES = 8;

const mimeType = v.nullish(v.string(), "");
const Resource = v.union([
  v.object({ uri: v.string(), text: v.string() }),
  v.object({ uri: v.string(), blob: v.string(), mimeType }),
]);

const Block = v.variant("type", [
  v.object({ type: v.literal("text"), text: v.string() }),
  v.object({ type: v.picklist(["image", "audio"]), data: v.string(), mimeType }),
  v.object({ type: v.literal("resource"), resource: Resource }),
  v.object({ type: v.literal("resource_link"), uri: v.string(), name: v.nullish(v.string(), "") }),
]);

export interface Answer {
  text: string;
  images: Image[];
}

/** A server's content blocks as the model gets them. What cannot be shown is named in its place. */
export async function readContent(blocks: unknown, mask: Mask, mostImages: number = MOST_IMAGES): Promise<Answer> {
  const images: Image[] = [];

  async function readBytes(base64: string, type: string): Promise<string> {
    const bytes = Buffer.from(base64, "base64");
    const label = `${type || "binary data"}, ${formatSize(bytes.length)}`;
    if (/^text\/|json$|xml$/.test(type)) return bytes.toString();
    if (!type.startsWith("image/") || images.length >= mostImages) return `[${label}, not shown]`;
    try {
      images.push(await prepareImage(bytes, "It"));
      return `[${label}]`;
    } catch (error) {
      return `[${label}, not shown: ${getErrorMessage(error)}]`;
    }
  }

  async function read(given: unknown): Promise<string> {
    const { success, output: block } = v.safeParse(Block, given);
    if (!success) return `[malformed content: ${JSON.stringify(given)}]`;
    if (block.type === "text") return block.text;
    if (block.type === "resource_link") return `[resource ${block.uri} ${block.name}]`;
    if (block.type !== "resource") return readBytes(block.data, block.mimeType);
    const { resource } = block;
    return `[resource ${resource.uri}]\n${"text" in resource ? resource.text : await readBytes(resource.blob, resource.mimeType)}`;
  }

  const parts: string[] = [];
  for (const block of [blocks ?? []].flat()) parts.push(await read(block));
  // Masked now, since the cut of a long result could leave half of a secret.
  return { text: mask.text(parts.join("\n")), images };
}
