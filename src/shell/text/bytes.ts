// Like bash, the interpreter works on bytes. Each of its strings holds one byte in each UTF-16 unit, so data that is
// not UTF-8 passes through unchanged. These functions convert such strings, and count or compare their characters.
const NON_ASCII = /[\u0080-\uffff]/;
const UTF8_SEQUENCE =
  /[\xc2-\xdf][\x80-\xbf]|(?:\xe0[\xa0-\xbf]|\xed[\x80-\x9f]|[\xe1-\xec\xee\xef][\x80-\xbf])[\x80-\xbf]|(?:\xf0[\x90-\xbf]|[\xf1-\xf3][\x80-\xbf]|\xf4[\x80-\x8f])[\x80-\xbf]{2}/y;

export function isAscii(bytes: string): boolean {
  return !NON_ASCII.test(bytes);
}

export function toBytes(text: string): string {
  return isAscii(text) ? text : Buffer.from(text).toString("latin1");
}

export function toText(bytes: string): string {
  return isAscii(bytes) ? bytes : toBuffer(bytes).toString();
}

export function toBuffer(bytes: string): Buffer {
  return Buffer.from(bytes, "latin1");
}

export function mapEntries(record: Record<string, string>, convert: (text: string) => string): Record<string, string> {
  return Object.fromEntries(Object.entries(record).map(([name, value]) => [convert(name), convert(value)]));
}

/** Returns the length of the character at `offset`. A byte that starts no valid sequence is a character by itself. */
export function measureCharacter(bytes: string, offset: number, utf8: boolean): number {
  if (!utf8 || !(bytes.charCodeAt(offset) >= 0xc2)) return 1;
  UTF8_SEQUENCE.lastIndex = offset;
  return UTF8_SEQUENCE.test(bytes) ? UTF8_SEQUENCE.lastIndex - offset : 1;
}

export function characterAt(bytes: string, offset: number, utf8: boolean): string {
  return bytes.slice(offset, offset + measureCharacter(bytes, offset, utf8));
}

export function splitCharacters(bytes: string, utf8: boolean): string[] {
  const found: string[] = [];
  for (let offset = 0; offset < bytes.length; ) {
    const character = characterAt(bytes, offset, utf8);
    found.push(character);
    offset += character.length;
  }
  return found;
}

export function countCharacters(bytes: string, utf8: boolean): number {
  return !utf8 || isAscii(bytes) ? bytes.length : splitCharacters(bytes, utf8).length;
}

export function sliceCharacters(bytes: string, start: number, end: number, utf8: boolean): string {
  return !utf8 || isAscii(bytes) ? bytes.slice(start, end) : splitCharacters(bytes, utf8).slice(start, end).join("");
}

export function toCodePoint(character: string): number {
  return (character.length > 1 ? toText(character) : character).codePointAt(0) ?? 0;
}

export function changeCase(bytes: string, to: "upper" | "lower", utf8: boolean): string {
  const convert = (text: string): string => (to === "upper" ? text.toUpperCase() : text.toLowerCase());
  if (isAscii(bytes)) return convert(bytes);
  const convertOne = (character: string): string => {
    if (character.length === 1 && !isAscii(character)) return character;
    const converted = convert(toText(character)).replace("i\u0307", "i");
    // The C library maps one character to one: ß does not become SS.
    return [...converted].length === 1 ? toBytes(converted) : character;
  };
  return splitCharacters(bytes, utf8).map(convertOne).join("");
}

export function capitalizeBytes(bytes: string, utf8: boolean): string {
  const first = characterAt(bytes, 0, utf8);
  return changeCase(first, "upper", utf8) + bytes.slice(first.length);
}

/** A C string ends at its first NUL, and so does every value in bash. */
export function truncateAtNul(bytes: string): string {
  const end = bytes.indexOf("\0");
  return end < 0 ? bytes : bytes.slice(0, end);
}
