import { Problem } from "../../../../core/errors.ts";
import { plural, shorten } from "../../../../core/format.ts";
import type { Image } from "../../../../core/message.ts";
import type { Errand, WebParts } from "../parts.ts";
import { refuseSecrets } from "../secrets.ts";
import { asData } from "../untrusted.ts";
import { loadDocument, type WebDocument } from "./load.ts";
import { pagesOf, pagesWith } from "./pages.ts";

const MAX_KEPT_CHARACTERS = 32_000_000;
const MAX_KEPT_DOCUMENTS = 64;
const MAX_LISTED_PAGES = 30;

export interface Wish {
  url: string;
  page?: number;
  find?: string;
  raw?: boolean;
}

export interface Reading {
  /** After redirects. */
  url: string;
  report: string;
  image?: Image;
}

/** Gives documents page by page, and keeps the latest so that turning a page needs no request. */
export class Reader {
  readonly #parts: WebParts;
  /** The least recently read comes first. */
  readonly #kept = new Map<string, WebDocument>();

  constructor(parts: WebParts) {
    this.#parts = parts;
  }

  /** A copy serves only the session that was allowed to fetch it. */
  async read(wish: Wish, sessionId: string, errand: Errand): Promise<Reading> {
    const { page = 1, find, raw = false } = wish;
    refuseSecrets(wish.url, "The URL", this.#parts.mask);
    const url = urlOf(wish.url);
    const keyOf = (href: string): string => `${sessionId} ${raw} ${href}`;
    const kept = page > 1 || find ? this.#kept.get(keyOf(url.href)) : undefined;
    const document = kept ?? (await loadDocument(this.#parts, url, raw, errand));
    if (document.image) return { url: document.url, report: `${document.url} is an image.`, image: document.image };
    for (const href of [url.href, document.url]) this.#keep(keyOf(href), document);
    return { url: document.url, report: reportOn(document, wish, kept !== undefined) };
  }

  #keep(key: string, document: WebDocument): void {
    this.#kept.delete(key);
    this.#kept.set(key, document);
    const size = (): number => [...new Set(this.#kept.values())].reduce((sum, { text }) => sum + text.length, 0);
    for (const oldest of this.#kept.keys()) {
      if (oldest === key || (this.#kept.size <= MAX_KEPT_DOCUMENTS && size() <= MAX_KEPT_CHARACTERS)) return;
      this.#kept.delete(oldest);
    }
  }
}

/** Without a scheme it is https, as in `docs.rs/serde`. */
function urlOf(written: string): URL {
  const url = URL.parse(/^[a-z][a-z\d+.-]*:(?!\d+([/?#]|$))/i.test(written) ? written : `https://${written}`);
  if (!url) throw new Problem(`${shorten(written, 200)} is not a URL. Give one such as https://example.com/page.`);
  if (url.username || url.password)
    throw new Problem("A URL with a user name or password is not fetched. Leave it out.");
  url.hash = "";
  return url;
}

function reportOn({ url, text, caveat }: WebDocument, { page, find }: Wish, isCopy: boolean): string {
  const pages = pagesOf(text);
  const found = find ? pagesWith(find, pages) : [];
  const number = page ?? found[0] ?? 1;
  const content = pages[number - 1];
  const length = plural(pages.length, "page");
  if (content === undefined) throw new Problem(`${url} has only ${length}. Ask for one of those.`);

  const source = isCopy ? `${url} (as fetched earlier)` : url;
  const lines = [pages.length > 1 ? `${source}, page ${number} of ${pages.length}` : source, caveat];
  if (find && found.length === 0) lines.push(`${JSON.stringify(find)} is not in its ${length}.`);
  else {
    if (find) lines.push(`Pages with ${JSON.stringify(find)}: ${listOf(found)}.`);
    lines.push(content.trim() ? asData(content) : "It holds no text.");
    if (number < pages.length) lines.push(`For more, call again with page ${number + 1}, or with find.`);
  }
  return lines.filter(Boolean).join("\n");
}

function listOf(numbers: number[]): string {
  const rest = numbers.length - MAX_LISTED_PAGES;
  return numbers.slice(0, MAX_LISTED_PAGES).join(", ") + (rest > 0 ? ` and ${rest} more` : "");
}
