// Decodes and encodes text in a named encoding, without losing a byte.
import { Problem } from "./errors.ts";

/** Most runs meet only UTF-8, so the library is loaded when an encoding is first named. */
const iconv = (): typeof import("iconv-lite") => require("iconv-lite");

const ASCII_SAMPLE = "+AGE- az AZ 09\n";

export const namesUtf8 = (name: string): boolean => /^utf[-_]?8$/i.test(name);

/** Says whether it is UTF-16 or UTF-32, in which an ASCII letter takes several bytes. */
export const isWide = (name: string): boolean => /^(utf[-_]?(16|32)|ucs[-_]?[24])/i.test(name);

/**
 * The library also has base64, hex and UTF-7, which are not ways to save text, and would carry a secret past its mask.
 */
export function isCharset(name: string): boolean {
  if (namesUtf8(name)) return true;
  if (!iconv().encodingExists(name)) return false;
  return isWide(name) || iconv().decode(Buffer.from(ASCII_SAMPLE), name) === ASCII_SAMPLE;
}

export const CHARSET_ADVICE = "must name an encoding, such as windows-1252, shift_jis, gbk or utf-16le";

/** Decodes the bytes. It returns undefined unless the text encodes back to exactly these bytes. */
export function decodeAs(bytes: Buffer, name: string): string | undefined {
  if (bytes.length === 0) return "";
  // Any even number of ASCII bytes would pass for UTF-16, but real text has a NUL in each space and line end.
  if (isWide(name) && !bytes.includes(0)) return undefined;
  const text = iconv().decode(bytes, name);
  return bytes.equals(iconv().encode(text, name)) ? text : undefined;
}

/** Refuses a character that the encoding lacks, where the library would write a question mark or a near match. */
export function encodeAs(text: string, name: string): Buffer {
  const bytes = iconv().encode(text, name);
  if (iconv().decode(bytes, name) === text) return bytes;
  const lacking = [...new Set(text)].find((letter) => iconv().decode(iconv().encode(letter, name), name) !== letter);
  throw new Problem(
    `The file is in ${name}, which has no "${lacking}". Nothing was written. ` +
      "Use an escape or another character, or ask the user whether to convert the file.",
  );
}
