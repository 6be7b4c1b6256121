const MARKS = [
  ["efbbbf", "utf-8"],
  ["fffe", "utf-16le"],
  ["feff", "utf-16be"],
] as const;

const IN_HEADER = /charset\s*=\s*["']?([\w:.-]+)/i;
const IN_MARKUP = /<(?:meta\s[^>]*?charset|\?xml\s[^>]*?encoding)\s*=\s*["']?([\w:.-]+)/i;

/** Reads text as a browser would: by its byte order mark, else its header, else its own markup, else a guess. */
export function decodeText(bytes: Buffer, contentType: string): string {
  const marked = MARKS.find(([mark]) => bytes.toString("hex", 0, 3).startsWith(mark))?.[1];
  const isMarkup = /html|xml|^$/i.test(contentType);
  const inMarkup = isMarkup ? IN_MARKUP.exec(bytes.toString("latin1", 0, 4096))?.[1] : undefined;
  // Markup that could be read as ASCII is not in UTF-16, whatever it says.
  const labels = [marked, IN_HEADER.exec(contentType)?.[1], inMarkup?.replace(/^utf-16.*/i, "utf-8")];
  return (labels.map(decoderFor).find(Boolean) ?? guess(bytes)).decode(bytes);
}

function decoderFor(label: string | undefined): TextDecoder | undefined {
  try {
    return label ? new TextDecoder(label as Bun.Encoding) : undefined;
  } catch {
    return undefined;
  }
}

/** A stray byte, or a cut in the last character, does not make UTF-8 something else. */
function guess(bytes: Buffer): TextDecoder {
  const sample = new TextDecoder().decode(bytes.subarray(0, 256 * 1024), { stream: true });
  const foreign = sample.replace(/\p{ASCII}+/gu, "");
  const isUtf8 = foreign.replaceAll("\ufffd", "").length >= foreign.length / 2;
  return new TextDecoder(isUtf8 ? "utf-8" : "windows-1252");
}
