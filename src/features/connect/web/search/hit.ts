import { htmlToMarkdown } from "@mdream/js/core";
import type { Errand, WebParts } from "../parts.ts";

export interface Hit {
  title: string;
  url: string;
  snippet: string;
}

export const MAX_HITS = 10;

/** An empty list means that the service looked, and found nothing. */
export type Engine = (parts: WebParts, query: string, errand: Errand) => Promise<Hit[]>;

/** The words of a short piece of HTML. */
export function wordsOf(html: string): string {
  return htmlToMarkdown(`<p>${html.slice(0, 4000)}</p>`, { format: "text" });
}
