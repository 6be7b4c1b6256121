// `web_fetch` downloads a URL, decodes it, converts it to Markdown and gives it out page by page.
import { Problem } from "../../../core/errors.ts";
import { formatSize, plural, shorten } from "../../../core/format.ts";
import type { Image } from "../../../core/message.ts";
import { unlessAborted, withDeadline } from "../../../core/waiting.ts";
import { prepareImage } from "../../../workspace/read.ts";
import type { ConversionJob } from "./converter.ts";
import {
  type Download,
  download,
  maskMarkdown,
  quoteUntrusted,
  refuseSecrets,
  stripInvisible,
  type WebCall,
  type WebContext,
} from "./request.ts";

const MAX_CACHED_CHARACTERS = 32_000_000;
const MAX_CACHED_DOCUMENTS = 64;
const MAX_LISTED_PAGES = 30;
const PAGE_CHARACTERS = 24_000;
const MAX_BYTES = 10 * 1024 * 1024;
const MAX_ERROR_CHARACTERS = 2000;

interface FetchInput {
  url: string;
  page?: number;
  find?: string;
  raw?: boolean;
}

interface FetchOutput {
  /** This is the URL after redirects. */
  url: string;
  report: string;
  image?: Image;
}

const IMAGE_TYPE = /^image\/(png|jpe?g|gif|webp|bmp)$/;
const HTML_TYPE = /^(text\/html|application\/xhtml\+xml)$/;
const BINARY_TYPE = /^(audio|font|image(?!\/svg))\/|^video\/(?!mp2t)|^application\/(pdf|wasm|(x-)?(g?zip|tar|xz))$/;

interface WebDocument {
  /** This is the URL after redirects. */
  url: string;
  text: string;
  image?: Image;
  /** The caveat tells the model why the text may be incomplete. */
  caveat?: string;
}

const BYTE_ORDER_MARKS = [
  ["efbbbf", "utf-8"],
  ["fffe", "utf-16le"],
  ["feff", "utf-16be"],
] as const;

const IN_HEADER = /charset\s*=\s*["']?([\w:.-]+)/i;
const IN_MARKUP = /<(?:meta\s[^>]*?charset|\?xml\s[^>]*?encoding)\s*=\s*["']?([\w:.-]+)/i;

/** Gives documents page by page, and keeps the latest so that turning a page needs no request. */
export class PageReader {
  readonly #web: WebContext;
  /** The least recently read document comes first. */
  readonly #cache = new Map<string, WebDocument>();

  constructor(web: WebContext) {
    this.#web = web;
  }

  /** A cached copy serves only the session that was allowed to fetch it. */
  async read(input: FetchInput, sessionId: string, call: WebCall): Promise<FetchOutput> {
    const { page = 1, find, raw = false } = input;
    refuseSecrets(input.url, "The URL", this.#web.mask);
    const url = parseUrl(input.url);
    const toKey = (href: string): string => `${sessionId} ${raw} ${href}`;
    const cached = page > 1 || find ? this.#cache.get(toKey(url.href)) : undefined;
    const document = cached ?? (await loadDocument(this.#web, url, raw, call));
    if (document.image) return { url: document.url, report: `${document.url} is an image.`, image: document.image };
    for (const href of [url.href, document.url]) this.#remember(toKey(href), document);
    return { url: document.url, report: formatPage(document, input, cached !== undefined) };
  }

  #remember(key: string, document: WebDocument): void {
    this.#cache.delete(key);
    this.#cache.set(key, document);
    const size = (): number => [...new Set(this.#cache.values())].reduce((sum, { text }) => sum + text.length, 0);
    for (const oldest of this.#cache.keys()) {
      if (oldest === key || (this.#cache.size <= MAX_CACHED_DOCUMENTS && size() <= MAX_CACHED_CHARACTERS)) return;
      this.#cache.delete(oldest);
    }
  }
}

/** An address without a scheme, such as `docs.rs/serde`, is taken to be https. */
function parseUrl(written: string): URL {
  const url = URL.parse(/^[a-z][a-z\d+.-]*:(?!\d+([/?#]|$))/i.test(written) ? written : `https://${written}`);
  if (!url) throw new Problem(`${shorten(written, 200)} is not a URL. Give one such as https://example.com/page.`);
  if (url.username || url.password)
    throw new Problem("A URL with a user name or password is not fetched. Leave it out.");
  url.hash = "";
  return url;
}

function formatPage({ url, text, caveat }: WebDocument, { page, find }: FetchInput, isCopy: boolean): string {
  const pages = splitPages(text);
  const found = find ? findPages(find, pages) : [];
  const number = page ?? found[0] ?? 1;
  const content = pages[number - 1];
  const length = plural(pages.length, "page");
  if (content === undefined) throw new Problem(`${url} has only ${length}. Ask for one of those.`);

  const source = isCopy ? `${url} (as fetched earlier)` : url;
  const lines = [pages.length > 1 ? `${source}, page ${number} of ${pages.length}` : source, caveat];
  if (find && found.length === 0) lines.push(`${JSON.stringify(find)} is not in its ${length}.`);
  else {
    if (find) lines.push(`Pages with ${JSON.stringify(find)}: ${formatNumbers(found)}.`);
    lines.push(content.trim() ? quoteUntrusted(content) : "It holds no text.");
    if (number < pages.length) lines.push(`For more, call again with page ${number + 1}, or with find.`);
  }
  return lines.filter(Boolean).join("\n");
}

function formatNumbers(numbers: number[]): string {
  const rest = numbers.length - MAX_LISTED_PAGES;
  return numbers.slice(0, MAX_LISTED_PAGES).join(", ") + (rest > 0 ? ` and ${rest} more` : "");
}

/** Cuts text into pages, between paragraphs, lines or words where it can. Joined, they are the text again. */
export function splitPages(text: string, size: number = PAGE_CHARACTERS): string[] {
  const pages: string[] = [];
  let from = 0;
  while (text.length - from > size) {
    const page = text.slice(from, from + size);
    const gap = ["\n\n", "\n", " "].map((mark) => page.lastIndexOf(mark)).find((at) => at >= size * 0.75);
    const length = gap === undefined ? size - Number(/[\ud800-\udbff]/.test(page.slice(-1))) : gap + 1;
    pages.push(page.slice(0, length));
    from += length;
  }
  return [...pages, text.slice(from)];
}

/** Finds the numbers of the pages on which a phrase begins, in any letter case and despite Markdown's escapes. */
export function findPages(phrase: string, pages: string[]): number[] {
  const plain = (text: string): string => text.toLowerCase().replaceAll("\\", "").replace(/\s+/g, " ");
  const wanted = plain(phrase);
  return pages.flatMap((page, index) => {
    const at = plain(page + (pages[index + 1] ?? "").slice(0, phrase.length * 2)).indexOf(wanted);
    return at >= 0 && at < plain(page).length ? [index + 1] : [];
  });
}

async function loadDocument(web: WebContext, first: URL, raw: boolean, call: WebCall): Promise<WebDocument> {
  function describe(url: URL): string {
    refuseSecrets(url.href, "The URL", web.mask);
    return `fetch ${url}`;
  }
  const accept = `${raw ? "" : "text/markdown, "}text/html;q=0.9, */*;q=0.8`;
  const maxBytes = (headers: Headers): number =>
    BINARY_TYPE.test(getMediaType(headers)) && !isImage(headers) ? 0 : MAX_BYTES;
  const answer = await download(web, { url: first, headers: { accept }, describe, maxBytes }, call);
  const { status, headers, bytes, isWhole } = answer;
  const url = shorten(answer.url.href, 2000);
  const limit = formatSize(MAX_BYTES);

  if (status >= 300) throw await toHttpProblem(web, answer, call);
  if (isImage(headers)) {
    if (!isWhole) throw new Problem(`${url} is an image of more than ${limit}. Look for a smaller one.`);
    const image = await prepareImage(bytes, url).catch(() => {
      throw new Problem(`${url} claims to be an image, but cannot be read as one. Try another address.`);
    });
    return { url, text: "", image };
  }
  const text = await extractText(web, answer, raw, call);
  if (!isWhole) return { url, text, caveat: `It is larger than ${limit}, and the rest was not downloaded.` };
  const isShell = !raw && HTML_TYPE.test(getMediaType(headers)) && text.length < 200 && bytes.includes("<script");
  return { url, text, caveat: isShell ? "It has scripts, which were not run, and may need them." : undefined };
}

async function extractText(
  { mask, settings }: WebContext,
  answer: Download,
  raw: boolean,
  call: WebCall,
): Promise<string> {
  const { url, headers, bytes } = answer;
  const type = getMediaType(headers);
  const decoded = decodeBody(bytes, headers.get("content-type") ?? "");
  const start = decoded.slice(0, 8000);
  if (BINARY_TYPE.test(type) || start.startsWith("%PDF-") || (start.includes("\0") && !HTML_TYPE.test(type))) {
    throw new Problem(
      `${shorten(url.href, 200)} is not text or an image (${type || "no type"}). ` +
        "Look for an HTML or text version, or download it with a command.",
    );
  }
  const source = stripInvisible(decoded);
  const isHtml = HTML_TYPE.test(type) || (!type && /^\s*<(!doctype html|html)/i.test(start));
  // The text is masked now, since the end of a page could break a secret up.
  if (raw || !isHtml) return mask.text(source);
  return maskMarkdown(await convertInWorker({ html: source, url: url.href }, settings.timeout, call.signal), mask);
}

async function toHttpProblem(web: WebContext, answer: Download, call: WebCall): Promise<Problem> {
  const { url, status, headers } = answer;
  if (headers.get("cf-mitigated") === "challenge") {
    return new Problem(`${url.host} answered with a bot challenge, which needs a browser. Try another source.`);
  }
  const words = (await extractText(web, answer, false, call).catch(() => "")).trim();
  const advice = status === 429 || status >= 500 ? "Try later, or another source." : "Check the URL, or try another.";
  const said = words && `\n${quoteUntrusted(shorten(words, MAX_ERROR_CHARACTERS))}`;
  return new Problem(`${shorten(url.href, 200)} answered HTTP ${status}. ${advice}${said}`);
}

function getMediaType(headers: Headers): string {
  return /^[\w.+-]{1,30}\/[\w.+-]{1,80}/.exec(headers.get("content-type")?.toLowerCase() ?? "")?.[0] ?? "";
}

function isImage(headers: Headers): boolean {
  return IMAGE_TYPE.test(getMediaType(headers));
}

/** Converts on a thread of its own, which is ended if it takes too long, so that no page can hang bmo. */
export async function convertInWorker(job: ConversionJob, seconds: number, outer: AbortSignal): Promise<string> {
  const { WORKER_FILE } = await import("./converter.ts");
  const { promise, resolve, reject } = Promise.withResolvers<string>();
  const failure = (how: string): string => `The page could not be made into Markdown ${how}. Set raw to read its HTML.`;
  const worker = new Worker(WORKER_FILE);
  worker.onmessage = ({ data }) => resolve(data);
  worker.onerror = () => reject(new Problem(failure("from such markup")));
  worker.postMessage(job);
  try {
    return await withDeadline(seconds, failure(`within ${seconds} s`), outer, ({ signal }) =>
      unlessAborted(promise, signal),
    );
  } finally {
    worker.terminate();
  }
}

/** Reads text as a browser would: by its byte order mark, else its header, else its own markup, else a guess. */
export function decodeBody(bytes: Buffer, contentType: string): string {
  const marked = BYTE_ORDER_MARKS.find(([mark]) => bytes.toString("hex", 0, 3).startsWith(mark))?.[1];
  const isMarkup = /html|xml|^$/i.test(contentType);
  const inMarkup = isMarkup ? IN_MARKUP.exec(bytes.toString("latin1", 0, 4096))?.[1] : undefined;
  // Markup that could be read as ASCII is not in UTF-16, whatever it says.
  const labels = [marked, IN_HEADER.exec(contentType)?.[1], inMarkup?.replace(/^utf-16.*/i, "utf-8")];
  return (labels.map(findDecoder).find(Boolean) ?? guessDecoder(bytes)).decode(bytes);
}

function findDecoder(label: string | undefined): TextDecoder | undefined {
  try {
    return label ? new TextDecoder(label as Bun.Encoding) : undefined;
  } catch {
    return undefined;
  }
}

/** A stray byte, or a cut in the last character, does not make UTF-8 something else. */
function guessDecoder(bytes: Buffer): TextDecoder {
  const sample = new TextDecoder().decode(bytes.subarray(0, 256 * 1024), { stream: true });
  const foreign = sample.replace(/\p{ASCII}+/gu, "");
  const isUtf8 = foreign.replaceAll("\ufffd", "").length >= foreign.length / 2;
  return new TextDecoder(isUtf8 ? "utf-8" : "windows-1252");
}
