/** Where backslash escapes are read: `$'...'`, a printf format, printf's `%b`, or `echo -e`. */
export type Dialect = "ansi" | "format" | "argument" | "echo";

const LETTERS: Record<string, string> = {
  a: "\x07",
  b: "\b",
  e: "\x1b",
  E: "\x1b",
  f: "\f",
  n: "\n",
  r: "\r",
  t: "\t",
  v: "\v",
  "\\": "\\",
};

const COMMON = String.raw`[abeEfnrtv\\]|x\p{AHex}{1,2}|u\p{AHex}{1,4}|U\p{AHex}{1,8}`;

const ESCAPES: Record<Dialect, RegExp> = {
  ansi: new RegExp(String.raw`\\(${COMMON}|x\{\p{AHex}*\}?|[0-7]{1,3}|['"?]|c\\\\|c[^])`, "gu"),
  format: new RegExp(String.raw`\\(${COMMON}|[0-7]{1,3}|['"?])`, "gu"),
  argument: new RegExp(String.raw`\\(${COMMON}|0[0-7]{0,3}|[1-7][0-7]{0,2}|c[^]*)`, "gu"),
  echo: new RegExp(String.raw`\\(${COMMON}|0[0-7]{0,3}|c[^]*)`, "gu"),
};

/** `stopped` says that a `\c` asked for no further output. */
export function decodeEscapes(bytes: string, dialect: Dialect, utf8: boolean): { text: string; stopped: boolean } {
  let stopped = false;
  const text = bytes.replace(ESCAPES[dialect], (_whole, sequence: string) => {
    if (!sequence.startsWith("c")) return decodeOne(sequence, utf8);
    if (dialect === "ansi") return sequence === "c?" ? "\x7f" : String.fromCharCode(sequence.charCodeAt(1) & 0x1f);
    stopped = true;
    return "";
  });
  return { text, stopped };
}

/** UTF-8 as first defined, which also has sequences for surrogates and for numbers up to 2^31. */
function encodeLoosely(code: number): string {
  const following = [0x800, 0x10000, 0x200000, 0x4000000, 0x80000000].findIndex((limit) => code < limit) + 1;
  if (following === 0) return "";
  const lead = ((0xff80 >> following) & 0xff) | (code >> (6 * following));
  const rest = Array.from({ length: following }, (_, index) => 0x80 | ((code >> (6 * index)) & 0x3f));
  return String.fromCharCode(lead, ...rest.reverse());
}

function decodeOne(sequence: string, utf8: boolean): string {
  if (/^\d/.test(sequence)) return String.fromCharCode(Number.parseInt(sequence, 8) & 0xff);
  if (sequence.length === 1) return LETTERS[sequence] ?? sequence;
  if (sequence.startsWith("x{")) return String.fromCharCode(Number.parseInt(sequence.slice(2), 16) & 0xff);
  const code = Number.parseInt(sequence.slice(1), 16);
  if (sequence.startsWith("x") || code < 0x80) return String.fromCharCode(code);
  if (utf8) return encodeLoosely(code);
  const digits = code.toString(16).toUpperCase();
  return code > 0xffff ? `\\U${digits.padStart(8, "0")}` : `\\u${digits.padStart(4, "0")}`;
}
