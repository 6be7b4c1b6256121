// Decodes a file into text that encodes back to exactly the same bytes, even if its encoding is unknown.
import { isUtf8 } from "node:buffer";
import { decodeAs, encodeAs, namesUtf8 } from "../core/charset.ts";

/** This is the encoding of a file that is not valid UTF-8, has no BOM, and was given no name. */
export const UNKNOWN_ENCODING = "unknown";

export const ENCODING_ADVICE =
  'To name it, give view, search, edit or write an encoding such as "windows-1252", "shift_jis" or "gbk", ' +
  "or map the path to one under [options.encodings] in bmo.toml.";

/** This is a file's bytes as text, in a form that encodes back to exactly those bytes. */
export interface FileText {
  /** This is `UTF-8`, `UTF-16LE`, `UTF-16BE`, `UNKNOWN_ENCODING`, or a name as it was given. */
  encoding: string;
  /** A call or the config named the encoding. */
  isNamed?: boolean;
  hasBom: boolean;
  /** Where no encoding is named, each byte that is not valid UTF-8 stands here as a lone surrogate, U+DC80 to U+DCFF. */
  exact: string;
  /** This is `exact` as it is shown and matched, index for index: a stray byte reads as its Windows-1252 letter. */
  shown: string;
}

const BOM = "\ufeff";
const STRAY_BASE = 0xdc00;
const STRAY = /[\udc80-\udcff]/gu;
/** In Latin-1 text, this matches a valid UTF-8 sequence, or else one high byte. */
const SEQUENCE_OR_STRAY =
  /[\xc2-\xdf][\x80-\xbf]|(?:\xe0[\xa0-\xbf]|\xed[\x80-\x9f]|[\xe1-\xec\xee\xef][\x80-\xbf])[\x80-\xbf]|(?:\xf0[\x90-\xbf]|[\xf1-\xf3][\x80-\xbf]|\xf4[\x80-\x8f])[\x80-\xbf]{2}|[\x80-\xff]/g;

/** After one of these, bytes that look like ASCII are halves of other characters. */
const ISO_2022_SHIFTS = ["\x1b$B", "\x1b$@", "\x1b$)"];

const LETTERS_1252 = new TextDecoder("windows-1252").decode(Uint8Array.from({ length: 256 }, (_, byte) => byte));

export const EMPTY_TEXT: FileText = { encoding: "UTF-8", hasBom: false, exact: "", shown: "" };

/** Returns undefined if the bytes are not text. */
export function decodeFileText(content: Uint8Array): FileText | undefined {
  const bytes = asBuffer(content);
  return rejectBinary(decodeByBom(bytes) ?? decodeUtf8(bytes));
}

/** Returns undefined unless the bytes are text that encodes back to them. A BOM outranks the name. */
export function decodeNamed(content: Uint8Array, name: string): FileText | undefined {
  const bytes = asBuffer(content);
  const marked = decodeByBom(bytes);
  if (marked) return rejectBinary(marked);
  const whole = namesUtf8(name) ? (isUtf8(bytes) ? bytes.toString() : undefined) : decodeAs(bytes, name);
  if (whole === undefined) return undefined;
  return rejectBinary({ ...toFileText(namesUtf8(name) ? "UTF-8" : name, whole), isNamed: true });
}

/** Decodes what is only displayed, such as a diff. An encoding that does not fit is passed over. */
export function decodeForDisplay(bytes: Uint8Array, name: string | undefined): string | undefined {
  return ((name ? decodeNamed(bytes, name) : undefined) ?? decodeFileText(bytes))?.shown;
}

export function describeUnknownEncoding(name: string): string {
  return `${name} is not UTF-8 and its encoding is unknown, so only its ASCII is sure to read rightly. ${ENCODING_ADVICE}`;
}

function asBuffer(content: Uint8Array): Buffer {
  return Buffer.from(content.buffer, content.byteOffset, content.length);
}

function rejectBinary(text: FileText): FileText | undefined {
  const shifts = text.exact.includes("\x1b$") && ISO_2022_SHIFTS.some((shift) => text.exact.includes(shift));
  return shifts || text.exact.slice(0, 8000).includes("\0") ? undefined : text;
}

function decodeByBom(bytes: Buffer): FileText | undefined {
  const start = bytes.toString("hex", 0, 4);
  if (start.startsWith("efbbbf")) return decodeUtf8(bytes);
  // The BOM of UTF-32LE begins with that of UTF-16LE.
  if (bytes.length % 2 !== 0 || start === "fffe0000") return undefined;
  if (start.startsWith("fffe")) return toFileText("UTF-16LE", bytes.toString("utf16le"));
  return start.startsWith("feff") ? toFileText("UTF-16BE", Buffer.from(bytes).swap16().toString("utf16le")) : undefined;
}

function decodeUtf8(bytes: Buffer): FileText {
  if (isUtf8(bytes)) return toFileText("UTF-8", bytes.toString("utf8"));
  const exact = bytes
    .toString("latin1")
    .replace(SEQUENCE_OR_STRAY, (found) =>
      found.length > 1
        ? Buffer.from(found, "latin1").toString()
        : String.fromCharCode(STRAY_BASE + found.charCodeAt(0)),
    );
  const text = toFileText(exact.startsWith(BOM) ? "UTF-8" : UNKNOWN_ENCODING, exact);
  return { ...text, shown: text.exact.replace(STRAY, (stray) => LETTERS_1252.charAt(toByte(stray))) };
}

function toFileText(encoding: string, whole: string): FileText {
  const hasBom = whole.startsWith(BOM);
  const exact = hasBom ? whole.slice(1) : whole;
  return { encoding, hasBom, exact, shown: exact };
}

function toByte(stray: string): number {
  return stray.charCodeAt(0) - STRAY_BASE;
}

/** Encodes `exact` with the encoding and BOM of `like`. */
export function encodeFileText(exact: string, like: FileText): Buffer {
  const whole = like.hasBom ? BOM + exact : exact;
  switch (like.encoding) {
    case "UTF-16LE":
      return Buffer.from(whole, "utf16le");
    case "UTF-16BE":
      return Buffer.from(whole, "utf16le").swap16();
    case "UTF-8":
    case UNKNOWN_ENCODING:
      return whole.isWellFormed() ? Buffer.from(whole) : encodeWithStrays(whole);
    default:
      return encodeAs(whole, like.encoding);
  }
}

function encodeWithStrays(text: string): Buffer {
  const pieces = text.split(/([\udc80-\udcff])/u);
  return Buffer.concat(pieces.map((piece, index) => Buffer.from(index % 2 ? [toByte(piece)] : Buffer.from(piece))));
}
