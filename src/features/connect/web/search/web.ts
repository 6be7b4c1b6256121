import { excerptLine } from "../../../../core/format.ts";
import type { Errand, WebParts } from "../parts.ts";
import type { SearchService } from "../settings.ts";
import { asData } from "../untrusted.ts";
import { brave, searxng, tavily } from "./apis.ts";
import { duckduckgo } from "./duckduckgo.ts";
import { type Engine, MAX_HITS } from "./hit.ts";

const ENGINES: Record<SearchService, Engine> = { duckduckgo, brave, tavily, searxng };

export async function searchWeb(parts: WebParts, query: string, errand: Errand): Promise<string> {
  const { search } = parts.settings;
  const hits = (await ENGINES[search](parts, query, errand)).filter(({ url }) => /^https?:\/\//i.test(url));
  if (hits.length === 0) return `${search} found no results. Try other words.`;
  const entries = hits.slice(0, MAX_HITS).map(({ title, url, snippet }, index) => {
    const lines = [excerptLine(title, 200), excerptLine(url, 1000), excerptLine(snippet, 600)];
    return `${index + 1}. ${lines.filter(Boolean).join("\n   ")}`;
  });
  return `Results from ${search}:\n${asData(entries.join("\n"))}`;
}
