import { unescapeUrl } from "../../../config/secrets.ts";
import { Problem } from "../../../core/errors.ts";
import type { Mask } from "../../../core/mask.ts";

const MASKED = /\[masked:[^\]]{1,100}\]/;

/** Throws if text that is about to leave holds a known secret, or the mask that the model was shown in its place. */
export function refuseSecrets(text: string, what: string, mask: Mask): void {
  for (const reading of readingsOf(text)) {
    const [found] = MASKED.exec(mask.text(reading)) ?? [];
    if (found) throw new Problem(`${what} holds a secret, ${found}, so nothing was sent. Leave it out.`);
  }
}

/** The text as its receiver could read it: as it is, or out of percent-encoding, base64 or hex. */
function readingsOf(text: string): string[] {
  const plain = unescapeUrl(unescapeUrl(text));
  const decoded = (runs: RegExp, encoding: BufferEncoding, offsets: number[]): string[] =>
    (plain.match(runs) ?? []).flatMap((run) => offsets.map((at) => Buffer.from(run.slice(at), encoding).toString()));
  const spaced = unescapeUrl(text.replaceAll("+", " "));
  const encoded = [...decoded(/[\w+/-]{16,}/g, "base64", [0, 1, 2, 3]), ...decoded(/[\da-f]{24,}/gi, "hex", [0, 1])];
  return [text, plain, spaced, ...encoded];
}

/** Markdown's escapes would hide a secret from the mask, so a line that holds one goes without them. */
export function maskMarkdown(markdown: string, mask: Mask): string {
  return mask.text(markdown).replace(/^.*\\.*$/gm, (line) => {
    const plain = line.replace(/\\([^a-z\d])/gi, "$1");
    const masked = mask.text(plain);
    return masked === plain ? line : masked;
  });
}
