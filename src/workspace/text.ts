import { isUtf8 } from "node:buffer";
import { Problem } from "../core/errors.ts";

export type Encoding = "UTF-8" | "UTF-16LE" | "UTF-16BE" | "Windows-1252";

/** A file's bytes as text, in a form that encodes back to exactly those bytes. */
export interface FileText {
  encoding: Encoding;
  hasBom: boolean;
  /** In UTF-8, each byte that is not valid stands here as a lone surrogate, U+DC80 to U+DCFF. */
  exact: string;
  /** `exact` as it is shown and matched, index for index: a stray byte reads as its Windows-1252 letter. */
  shown: string;
}

const BOM = "\ufeff";
const STRAY_BASE = 0xdc00;
const STRAY = /[\udc80-\udcff]/gu;
/** Over Latin-1 text: a valid UTF-8 sequence, or else one high byte. */
const SEQUENCE_OR_STRAY =
  /[\xc2-\xdf][\x80-\xbf]|(?:\xe0[\xa0-\xbf]|\xed[\x80-\x9f]|[\xe1-\xec\xee\xef][\x80-\xbf])[\x80-\xbf]|(?:\xf0[\x90-\xbf]|[\xf1-\xf3][\x80-\xbf]|\xf4[\x80-\x8f])[\x80-\xbf]{2}|[\x80-\xff]/g;

const windows1252 = new TextDecoder("windows-1252");
const LETTERS_1252 = windows1252.decode(Uint8Array.from({ length: 256 }, (_, byte) => byte));

export const EMPTY_TEXT: FileText = { encoding: "UTF-8", hasBom: false, exact: "", shown: "" };

/** Undefined if the bytes are not text. */
export function decodeText(content: Uint8Array): FileText | undefined {
  const bytes = Buffer.from(content.buffer, content.byteOffset, content.length);
  const text = decodeAny(bytes);
  return text.exact.slice(0, 8000).includes("\0") ? undefined : text;
}

function decodeAny(bytes: Buffer): FileText {
  const mark = bytes.length % 2 === 0 ? bytes.toString("hex", 0, 2) : "";
  if (mark === "fffe") return fileText("UTF-16LE", bytes.toString("utf16le"));
  if (mark === "feff") return fileText("UTF-16BE", Buffer.from(bytes).swap16().toString("utf16le"));
  if (isUtf8(bytes)) return fileText("UTF-8", bytes.toString("utf8"));

  let sequencesOverStrays = 0;
  const exact = bytes.toString("latin1").replace(SEQUENCE_OR_STRAY, (found) => {
    sequencesOverStrays += found.length > 1 ? 1 : -1;
    if (found.length > 1) return Buffer.from(found, "latin1").toString("utf8");
    return String.fromCharCode(STRAY_BASE + found.charCodeAt(0));
  });
  if (sequencesOverStrays < 0 && !exact.startsWith(BOM)) return fileText("Windows-1252", windows1252.decode(bytes));
  const text = fileText("UTF-8", exact);
  return { ...text, shown: text.exact.replace(STRAY, (stray) => LETTERS_1252.charAt(strayByte(stray))) };
}

function fileText(encoding: Encoding, whole: string): FileText {
  const hasBom = whole.startsWith(BOM);
  const exact = hasBom ? whole.slice(1) : whole;
  return { encoding, hasBom, exact, shown: exact };
}

function strayByte(stray: string): number {
  return stray.charCodeAt(0) - STRAY_BASE;
}

/** `exact` as bytes, with the encoding and BOM of `like`. */
export function encodeText(exact: string, like: FileText): Buffer {
  const whole = like.hasBom ? BOM + exact : exact;
  switch (like.encoding) {
    case "UTF-16LE":
      return Buffer.from(whole, "utf16le");
    case "UTF-16BE":
      return Buffer.from(whole, "utf16le").swap16();
    case "Windows-1252":
      return Buffer.from(whole.replace(/\P{ASCII}/gu, toByte1252), "latin1");
    case "UTF-8":
      return whole.isWellFormed() ? Buffer.from(whole) : encodeWithStrays(whole);
  }
}

function toByte1252(letter: string): string {
  const byte = LETTERS_1252.indexOf(letter);
  if (byte >= 0) return String.fromCharCode(byte);
  throw new Problem(
    `The file is not UTF-8 and is read as Windows-1252, which has no "${letter}". Nothing was written. ` +
      "Use an escape or another character, or ask the user whether to convert the file.",
  );
}

function encodeWithStrays(text: string): Buffer {
  const pieces = text.split(/([\udc80-\udcff])/u);
  return Buffer.concat(pieces.map((piece, index) => Buffer.from(index % 2 ? [strayByte(piece)] : Buffer.from(piece))));
}
