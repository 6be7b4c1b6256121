import type { Mask } from "../core/mask.ts";

const INLINE_LIMIT = 4096;
const REFERENCE = "\0blob:";
const REFERENCE_IN_JSON = JSON.stringify(REFERENCE).slice(0, -1);

/** Masking these would not hide a secret from the model, but would spoil an image or send an undo astray. */
const EXACT_KEYS = ["base64", "path", "draft", "target", "folder", "hash"];

/** An event's data as JSON, with secrets masked and each long string moved into a blob. */
export function packPayload(data: unknown, mask: Mask, put: (bytes: Uint8Array) => string): string {
  return JSON.stringify(data, (key, value) => {
    if (typeof value !== "string") return value;
    const text = EXACT_KEYS.includes(key) ? value : mask.text(value).toWellFormed();
    // Text that merely looks like a reference is stored as a blob too, so that every reference is a real one.
    return text.length > INLINE_LIMIT || text.startsWith(REFERENCE) ? REFERENCE + put(Buffer.from(text)) : text;
  });
}

export function unpackPayload(json: string, get: (hash: string) => Uint8Array): unknown {
  if (!json.includes(REFERENCE_IN_JSON)) return JSON.parse(json);
  return JSON.parse(json, (_, value) => {
    const isReference = typeof value === "string" && value.startsWith(REFERENCE);
    return isReference ? Buffer.from(get(value.slice(REFERENCE.length))).toString() : value;
  });
}

export function blobsNamedIn(json: string): string[] {
  return Array.from(json.matchAll(/(?<!\\)"\\u0000blob:([0-9a-f]{64})"/g), ([, hash = ""]) => hash);
}
