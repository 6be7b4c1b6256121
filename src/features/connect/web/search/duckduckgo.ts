import { Problem } from "../../../../core/errors.ts";
import { sleep } from "../../../../core/waiting.ts";
import type { Errand, WebParts } from "../parts.ts";
import { type Hit, MAX_HITS, wordsOf } from "./hit.ts";
import { enquire, unreadable } from "./service.ts";

/** Queries in quick succession are what draws a challenge. */
const GAP_MS = 1000;
const ADVICE = "Try later, or have the user choose another service with options.web.search.";

let nextTurn = 0;

/** Reads the results out of DuckDuckGo's page for text browsers. */
export async function duckduckgo(parts: WebParts, query: string, errand: Errand): Promise<Hit[]> {
  const wait = Math.max(0, nextTurn - performance.now());
  nextTurn = performance.now() + wait + GAP_MS;
  await sleep(wait, errand.signal);

  const service = "duckduckgo";
  const place = { base: parts.settings.duckduckgo.url, path: "/lite/", parameters: { q: query } };
  const enquiry = { service, query, ...place, headers: { accept: "text/html" }, ifForbidden: ADVICE };
  const { status, text } = await enquire(parts, enquiry, errand);
  const { hits, isChallenge } = readPage(text);
  if (status === 202 || isChallenge) {
    throw new Problem(`The search failed: DuckDuckGo answered with a bot challenge. ${ADVICE}`);
  }
  if (hits.length === 0 && !/no-results|No (more )?results/.test(text)) throw unreadable(service);
  return hits.slice(0, MAX_HITS * 3).flatMap(({ title, url, snippet }) => {
    const target = targetOf(url);
    return target ? [{ title: wordsOf(title), url: target, snippet: wordsOf(snippet) }] : [];
  });
}

/** The hits are still as HTML spells them. */
function readPage(html: string): { hits: Hit[]; isChallenge: boolean } {
  const hits: Hit[] = [];
  let isChallenge = false;
  const addTo = (field: keyof Hit): HTMLRewriterTypes.HTMLRewriterElementContentHandlers => ({
    text({ text }) {
      const hit = hits.at(-1);
      if (hit) hit[field] += text;
    },
  });
  new HTMLRewriter()
    .on("a.result-link", {
      element: (link) => void hits.push({ title: "", url: link.getAttribute("href") ?? "", snippet: "" }),
      ...addTo("title"),
    })
    .on("td.result-snippet", addTo("snippet"))
    .on('[class*="anomaly-modal"]', {
      element() {
        isChallenge = true;
      },
    })
    .transform(html);
  return { hits, isChallenge };
}

/** Where a result leads, past DuckDuckGo's redirect. An advertisement leads nowhere. */
function targetOf(href: string): string | undefined {
  const isOwn = (url: URL | null): boolean => url?.hostname === "duckduckgo.com";
  const link = URL.parse(href.replaceAll("&amp;", "&"), "https://duckduckgo.com");
  const target = isOwn(link) ? URL.parse(link?.searchParams.get("uddg") ?? link?.href ?? "") : link;
  return isOwn(target) && /^\/y\.js|\/ads-by-/.test(target?.pathname ?? "") ? undefined : target?.href;
}
