import { Problem } from "../../../../core/errors.ts";
import { formatSize, shorten } from "../../../../core/format.ts";
import type { Image } from "../../../../core/message.ts";
import { prepareImage } from "../../../../workspace/image.ts";
import type { Errand, WebParts } from "../parts.ts";
import { type Download, download } from "../request.ts";
import { maskMarkdown, refuseSecrets } from "../secrets.ts";
import { asData, visibleText } from "../untrusted.ts";
import { decodeText } from "./decode.ts";
import { toMarkdown } from "./markdown.ts";

const MAX_BYTES = 10 * 1024 * 1024;
const MAX_ERROR_CHARACTERS = 2000;

const IMAGE_TYPE = /^image\/(png|jpe?g|gif|webp|bmp)$/;
const HTML_TYPE = /^(text\/html|application\/xhtml\+xml)$/;
const BINARY_TYPE = /^(audio|font|image(?!\/svg))\/|^video\/(?!mp2t)|^application\/(pdf|wasm|(x-)?(g?zip|tar|xz))$/;

/** What a URL held. */
export interface WebDocument {
  /** After redirects. */
  url: string;
  text: string;
  image?: Image;
  /** What the reader should know of it. */
  caveat?: string;
}

export async function loadDocument(parts: WebParts, first: URL, raw: boolean, errand: Errand): Promise<WebDocument> {
  function describe(url: URL): string {
    refuseSecrets(url.href, "The URL", parts.mask);
    return `fetch ${url}`;
  }
  const accept = `${raw ? "" : "text/markdown, "}text/html;q=0.9, */*;q=0.8`;
  const maxBytes = (headers: Headers): number =>
    BINARY_TYPE.test(typeOf(headers)) && !isImage(headers) ? 0 : MAX_BYTES;
  const answer = await download(parts, { url: first, headers: { accept }, describe, maxBytes }, errand);
  const { status, headers, bytes, isWhole } = answer;
  const url = shorten(answer.url.href, 2000);
  const limit = formatSize(MAX_BYTES);

  if (status >= 300) throw await failure(parts, answer, errand);
  if (isImage(headers)) {
    if (!isWhole) throw new Problem(`${url} is an image of more than ${limit}. Look for a smaller one.`);
    const image = await prepareImage(bytes, url).catch(() => {
      throw new Problem(`${url} claims to be an image, but cannot be read as one. Try another address.`);
    });
    return { url, text: "", image };
  }
  const text = await textOf(parts, answer, raw, errand);
  if (!isWhole) return { url, text, caveat: `It is larger than ${limit}, and the rest was not downloaded.` };
  const isShell = !raw && HTML_TYPE.test(typeOf(headers)) && text.length < 200 && bytes.includes("<script");
  return { url, text, caveat: isShell ? "It has scripts, which were not run, and may need them." : undefined };
}

async function textOf({ mask, settings }: WebParts, answer: Download, raw: boolean, errand: Errand): Promise<string> {
  const { url, headers, bytes } = answer;
  const type = typeOf(headers);
  const decoded = decodeText(bytes, headers.get("content-type") ?? "");
  const start = decoded.slice(0, 8000);
  if (BINARY_TYPE.test(type) || start.startsWith("%PDF-") || (start.includes("\0") && !HTML_TYPE.test(type))) {
    throw new Problem(
      `${shorten(url.href, 200)} is not text or an image (${type || "no type"}). ` +
        "Look for an HTML or text version, or download it with a command.",
    );
  }
  const source = visibleText(decoded);
  const isHtml = HTML_TYPE.test(type) || (!type && /^\s*<(!doctype html|html)/i.test(start));
  // Masked now, since the end of a page could break a secret up.
  if (raw || !isHtml) return mask.text(source);
  return maskMarkdown(await toMarkdown({ html: source, url: url.href }, settings.timeout, errand.signal), mask);
}

async function failure(parts: WebParts, answer: Download, errand: Errand): Promise<Problem> {
  const { url, status, headers } = answer;
  if (headers.get("cf-mitigated") === "challenge") {
    return new Problem(`${url.host} answered with a bot challenge, which needs a browser. Try another source.`);
  }
  const words = (await textOf(parts, answer, false, errand).catch(() => "")).trim();
  const advice = status === 429 || status >= 500 ? "Try later, or another source." : "Check the URL, or try another.";
  const said = words && `\n${asData(shorten(words, MAX_ERROR_CHARACTERS))}`;
  return new Problem(`${shorten(url.href, 200)} answered HTTP ${status}. ${advice}${said}`);
}

function typeOf(headers: Headers): string {
  return /^[\w.+-]{1,30}\/[\w.+-]{1,80}/.exec(headers.get("content-type")?.toLowerCase() ?? "")?.[0] ?? "";
}

function isImage(headers: Headers): boolean {
  return IMAGE_TYPE.test(typeOf(headers));
}
