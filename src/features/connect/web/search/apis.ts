import * as v from "valibot";
import { Problem } from "../../../../core/errors.ts";
import { shorten } from "../../../../core/format.ts";
import type { Errand, WebParts } from "../parts.ts";
import { asData } from "../untrusted.ts";
import { type Hit, MAX_HITS, wordsOf } from "./hit.ts";
import { enquire, parseAnswer } from "./service.ts";

const accept = "application/json";
const words = v.nullish(v.string(), "");
const results = v.array(v.object({ title: words, url: words, content: words, description: words }));

const BraveAnswer = v.object({ type: v.literal("search"), web: v.nullish(v.object({ results }), { results: [] }) });
const TavilyAnswer = v.object({ results });
const SearxngAnswer = v.object({ results, unresponsive_engines: v.nullish(v.array(v.array(v.unknown())), []) });

export async function brave(parts: WebParts, query: string, errand: Errand): Promise<Hit[]> {
  const service = "brave";
  const { url: base, api_key } = parts.settings.brave;
  const place = { base, path: "/res/v1/web/search", parameters: { q: query, count: String(MAX_HITS) } };
  const headers = { accept, "x-subscription-token": api_key };
  const ifForbidden = "Check options.web.brave.api_key.";
  const { text } = await enquire(parts, { service, query, ...place, headers, ifForbidden }, errand);
  const found = parseAnswer(service, BraveAnswer, text).web.results.slice(0, MAX_HITS);
  return found.map(({ title, url, description }) => ({ title: wordsOf(title), url, snippet: wordsOf(description) }));
}

export async function tavily(parts: WebParts, query: string, errand: Errand): Promise<Hit[]> {
  const service = "tavily";
  const { url: base, api_key } = parts.settings.tavily;
  const place = { base, path: "/search", json: { query, max_results: MAX_HITS } };
  const headers = { accept, authorization: `Bearer ${api_key}` };
  const ifForbidden = "Check options.web.tavily.api_key.";
  const { text } = await enquire(parts, { service, query, ...place, headers, ifForbidden }, errand);
  return parseAnswer(service, TavilyAnswer, text).results.map(hitOf);
}

export async function searxng(parts: WebParts, query: string, errand: Errand): Promise<Hit[]> {
  const service = "searxng";
  const place = { base: parts.settings.searxng.url ?? "", path: "/search", parameters: { q: query, format: "json" } };
  const ifForbidden = "The instance must list json under search.formats in its settings.yml.";
  const { text } = await enquire(parts, { service, query, ...place, headers: { accept }, ifForbidden }, errand);
  const { results, unresponsive_engines: failed } = parseAnswer(service, SearxngAnswer, text);
  if (results.length > 0 || failed.length === 0) return results.map(hitOf);
  const reasons = asData(shorten(failed.map((each) => each.join(": ")).join("\n"), 500));
  throw new Problem(`The search failed: SearXNG got no answer from these engines. Try later.\n${reasons}`);
}

function hitOf({ title, url, content }: v.InferOutput<typeof results>[number]): Hit {
  return { title, url, snippet: content };
}
