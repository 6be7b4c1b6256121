import { statSync } from "node:fs";
import { fileURLToPath } from "node:url";
import type { ContentBlock } from "@agentclientprotocol/sdk";
import { inlineAttachment, type Project, realPath } from "../../api/index.ts";
import { UsageProblem } from "../../core/errors.ts";
import { shorten } from "../../core/format.ts";
import { displayPath, isWithin } from "../../core/paths.ts";
import { badParams } from "./editor.ts";

export interface Prompt {
  text: string;
  attach: string[];
  /** The secret files that were left out. */
  withheld?: string[];
}

interface Piece {
  /** How it stands in the user's sentence. */
  words: string;
  attach?: string;
  withheld?: string;
}

/** A prompt's blocks as words and attachments. What bmo cannot take is refused, and never dropped. */
export async function readPrompt(blocks: ContentBlock[], project: Project): Promise<Prompt> {
  const pieces = await Promise.all(blocks.map((block) => screened(block, project)));
  const text = pieces.reduce((all, { words }, index) => {
    const isParagraph = blocks[index]?.type === "text" && blocks[index - 1]?.type === "text";
    const touches = /\S/.test(all.slice(-1)) && /^\S/.test(words);
    return all + (touches ? (isParagraph ? "\n" : " ") : "") + words;
  }, "");
  if (!text.trim()) throw badParams("The prompt is empty. Send text, an image or a file.");
  const withheld = [...new Set(pieces.flatMap((piece) => piece.withheld ?? []))];
  return { text, attach: pieces.flatMap((piece) => piece.attach ?? []), withheld };
}

/** An editor may add a file unasked, so a secret one is only named. The model can still ask to view it. */
async function screened(block: ContentBlock, project: Project): Promise<Piece> {
  const piece = pieceOf(block, project.cwd);
  const uri = block.type === "resource" ? block.resource.uri : "uri" in block && block.uri;
  if (!piece.attach || !uri || !pathOf(uri)) return piece;
  const isSecret = await project.isSecretFile(fileURLToPath(uri)).catch((error) => {
    throw error instanceof UsageProblem ? badParams(error.message) : error;
  });
  const name = nameOf(uri, project.cwd);
  return isSecret ? { words: `@${name}`, withheld: name } : piece;
}

function pieceOf(block: ContentBlock, cwd: string): Piece {
  if (block.type === "text") return { words: block.text };
  if (block.type === "image") return { words: "[image]", attach: inlineAttachment("image", "image", block.data) };
  if (block.type === "resource_link") return linked(block.uri, cwd);
  if (block.type !== "resource") throw badParams(`bmo cannot take ${block.type}. Send text, an image or a file.`);

  const { resource } = block;
  const name = nameOf(resource.uri, cwd);
  const words = `@${name}`;
  if ("text" in resource)
    return { words, attach: inlineAttachment("text", name, Buffer.from(resource.text).toBase64()) };
  if (resource.mimeType?.startsWith("image/")) return { words, attach: inlineAttachment("image", name, resource.blob) };
  throw badParams(`bmo cannot take ${name}, which is neither text nor an image.`);
}

function linked(uri: string, cwd: string): Piece {
  const path = pathOf(uri);
  if (!path || !isWithin(cwd, path)) {
    throw badParams(`${shorten(uri, 200)} is not a file under ${cwd}. Send its text, or name it in the prompt.`);
  }
  const isFolder = statSync(path, { throwIfNoEntry: false })?.isDirectory();
  return { words: `@${nameOf(uri, cwd)}`, attach: isFolder ? undefined : path };
}

/** With its links resolved. Undefined for what is not a file of this machine. */
function pathOf(uri: string): string | undefined {
  try {
    return realPath(fileURLToPath(uri));
  } catch {
    return undefined;
  }
}

/** A fragment names the lines that were selected. */
function nameOf(uri: string, cwd: string): string {
  const path = pathOf(uri);
  return path ? displayPath(cwd, path) + new URL(uri).hash : shorten(uri, 200);
}
