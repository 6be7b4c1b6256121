// Reads a file as bytes, text or an image, within limits, and says what to do when that fails.
import { isAscii, isUtf8 } from "node:buffer";
import { basename, dirname, join } from "node:path";
import { namesUtf8 } from "../core/charset.ts";
import { getErrorCode, getErrorMessage, Problem } from "../core/errors.ts";
import { findMisspelt, formatSize } from "../core/format.ts";
import type { Image } from "../core/message.ts";
import { decodeFileText, decodeNamed, ENCODING_ADVICE, type FileText } from "./text.ts";
import type { Workspace } from "./workspace.ts";

export const MAX_FILE_BYTES: number = 32 * 1024 * 1024;
const MAX_LINES = 2_000_000;

const ERROR_CAUSES: Record<string, string> = {
  EACCES: "permission denied. Its mode may be deliberate, so ask the user before changing it",
  EPERM: "the operation is not permitted. Tell the user",
  EROFS: "the file system is read-only. Use another place",
  ENOSPC: "the disk is full. Tell the user",
  ENOTDIR: "a part of the path is a file, not a folder. Check the path",
  EEXIST: "a part of the path is a file, not a folder. Check the path",
  ENAMETOOLONG: "the name is too long. Use a shorter one",
};

/** Every provider accepts these limits. One image that a provider rejects would spoil the whole session. */
const MAX_IMAGE_SIDE = 2000;
const MAX_IMAGE_BYTES = 3 * 1024 * 1024;
const MAX_IMAGE_PIXELS = 100_000_000;

/** Reads a regular file, or returns undefined if nothing is there. */
export async function readIfPresent(workspace: Workspace, path: string): Promise<Uint8Array | undefined> {
  const name = workspace.show(path);
  try {
    const status = await workspace.files.status(path);
    if (!status) return undefined;
    if (status.kind === "folder") throw new Problem(`${name} is a folder. Name a file in it.`);
    if (status.kind !== "file") throw new Problem(`${name} is a device, pipe or socket. Name a regular file.`);
    if (status.size <= MAX_FILE_BYTES) return await workspace.files.read(path);
    throw new Problem(
      `${name} is ${formatSize(status.size)}, over the limit of ${formatSize(MAX_FILE_BYTES)} for one file. ` +
        "Use search, or a command such as head, tail or sed -n, on a part of it.",
    );
  } catch (error) {
    throw explainFileError(error, name);
  }
}

export async function readFile(workspace: Workspace, path: string): Promise<Uint8Array> {
  return (await readIfPresent(workspace, path)) ?? Promise.reject(await explainMissingFile(workspace, path));
}

/** The call's own encoding outranks the config's, whose pattern may take in a UTF-8 file too. */
export function decodeForTool(workspace: Workspace, path: string, bytes: Uint8Array, given?: string): FileText {
  const [name, mapped] = [workspace.show(path), workspace.encodings.of(path)];
  if (!given && mapped && !namesUtf8(mapped) && !isAscii(bytes) && isUtf8(bytes) && !decodeFileText(bytes)?.hasBom) {
    throw new Problem(
      `[options.encodings] has ${name} in ${mapped}, but it is valid UTF-8. Give view, edit or write the encoding: "utf-8" or "${mapped}".`,
    );
  }
  return requireText(bytes, name, given || mapped);
}

export function requireText(bytes: Uint8Array, name: string, encoding: string | undefined): FileText {
  const text = encoding ? decodeNamed(bytes, encoding) : decodeFileText(bytes);
  if (text && hasTooManyLines(text.shown)) {
    throw new Problem(`${name} has over ${MAX_LINES} lines, the limit for one file. Use search, or a command, on it.`);
  }
  if (text) return text;
  if (encoding) {
    throw new Problem(
      `${name} is not text in ${encoding}: its bytes would not survive in that encoding. ${ENCODING_ADVICE}`,
    );
  }
  throw new Problem(
    `${name} is a binary file of ${formatSize(bytes.length)}, ISO-2022, or UTF-16 without a byte order mark. ` +
      'Use a command such as file, xxd or iconv on it, or name the encoding "utf-16le" or "utf-16be".',
  );
}

function hasTooManyLines(text: string): boolean {
  return text.length > MAX_LINES && text.split(text.includes("\n") ? "\n" : "\r", MAX_LINES + 2).length > MAX_LINES + 1;
}

export async function explainMissingFile(workspace: Workspace, path: string): Promise<Problem> {
  const siblings = await workspace.files.list(dirname(path)).catch(() => []);
  const names = siblings.slice(0, 2000).map((entry) => entry.name);
  const meant = findMisspelt(basename(path), names);
  const advice = meant
    ? `Did you mean ${workspace.show(join(dirname(path), meant))}?`
    : "Check the path, or search for the file by name.";
  return new Problem(`${workspace.show(path)} does not exist. ${advice}`);
}

export function explainFileError(error: unknown, name: string): Problem {
  if (error instanceof Problem) return error;
  const cause = ERROR_CAUSES[getErrorCode(error) ?? ""] ?? `${getErrorMessage(error)}. Check the path`;
  return new Problem(`${name}: ${cause}.`);
}

export function isImageName(path: string): boolean {
  return /\.(png|jpe?g|gif|webp|bmp)$/i.test(path);
}

/** Decodes the image, which proves it whole, and scales it to fit. */
export async function prepareImage(bytes: Uint8Array, name: string): Promise<Image> {
  try {
    const image = new Bun.Image(bytes, { maxPixels: MAX_IMAGE_PIXELS });
    const { format } = await image.metadata();
    image.resize(MAX_IMAGE_SIDE, MAX_IMAGE_SIDE, { fit: "inside", withoutEnlargement: true });
    const png = format === "jpeg" ? undefined : await image.png().bytes();
    if (png && png.length <= MAX_IMAGE_BYTES) return { type: "image", mediaType: "image/png", base64: png.toBase64() };
    const jpeg = await image.jpeg({ quality: 80 }).bytes();
    return { type: "image", mediaType: "image/jpeg", base64: jpeg.toBase64() };
  } catch (error) {
    throw new Problem(
      `${name} cannot be read as an image (${getErrorMessage(error)}). Check it with the file command.`,
    );
  }
}
