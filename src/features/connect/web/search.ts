// `web_search` and `sourcegraph`: one function for each search service, and the request that they share.
import { htmlToMarkdown } from "@mdream/js/core";
import * as v from "valibot";
import { Problem } from "../../../core/errors.ts";
import { capList, excerptLine, formatSize, shorten } from "../../../core/format.ts";
import { sleep } from "../../../core/waiting.ts";
import type { SearchService } from "./index.ts";
import { download, quoteUntrusted, refuseSecrets, type WebCall, type WebContext } from "./request.ts";

interface SearchHit {
  title: string;
  url: string;
  snippet: string;
}

const MAX_HITS = 10;
const MAX_BYTES = 4 * 1024 * 1024;

/** An engine that returns no hits has looked, and found nothing. */
const ENGINES = { duckduckgo: searchDuckDuckGo, brave: searchBrave, tavily: searchTavily, searxng: searchSearxng };

/** Queries are spaced this far apart, since a quick succession draws a bot challenge. */
const DUCKDUCKGO_GAP_MS = 1000;
const DUCKDUCKGO_ADVICE = "Try later, or have the user choose another service with options.web.search.";

let nextQueryAt = 0;

const Text = v.nullish(v.string(), "");
const results = v.array(v.object({ title: Text, url: Text, content: Text, description: Text }));

const BraveAnswer = v.object({ type: v.literal("search"), web: v.nullish(v.object({ results }), { results: [] }) });
const TavilyAnswer = v.object({ results });
const SearxngAnswer = v.object({ results, unresponsive_engines: v.nullish(v.array(v.array(v.unknown())), []) });

const SOURCEGRAPH = "sourcegraph";
const MAX_MATCHES = 30;
const MAX_LINES = 6;
const MAX_LINE_LENGTH = 200;

const Match = v.object({
  repository: Text,
  path: Text,
  commit: Text,
  description: Text,
  oid: Text,
  message: Text,
  chunkMatches: v.nullish(v.array(v.object({ content: Text, contentStart: v.object({ line: v.number() }) })), []),
  symbols: v.nullish(v.array(v.object({ name: Text, kind: Text })), []),
});
const Notice = v.object({ title: Text, description: Text, message: Text });
const Progress = v.object({ matchCount: v.nullish(v.number(), 0), skipped: v.nullish(v.array(Notice), []) });

interface ServiceQuery {
  service: SearchService | typeof SOURCEGRAPH;
  query: string;
  /** The path is added to the service's URL, unless that ends in it. */
  path: string;
  parameters?: Record<string, string>;
  headers?: Record<string, string>;
  /** A JSON body makes the request a POST. */
  json?: object;
  /** This advice is given for HTTP 401 or 403. By default it is to check the key. */
  ifForbidden?: string;
}

export async function searchWeb(web: WebContext, query: string, call: WebCall): Promise<string> {
  const { search } = web.settings;
  const hits = (await ENGINES[search](web, query, call)).filter(({ url }) => /^https?:\/\//i.test(url));
  if (hits.length === 0) return `${search} found no results. Try other words.`;
  const entries = hits.slice(0, MAX_HITS).map(({ title, url, snippet }, index) => {
    const lines = [excerptLine(title, 200), excerptLine(url, 1000), excerptLine(snippet, 600)];
    return `${index + 1}. ${lines.filter(Boolean).join("\n   ")}`;
  });
  return `Results from ${search}:\n${quoteUntrusted(entries.join("\n"))}`;
}

/** Reads the results out of DuckDuckGo's page for text browsers. */
async function searchDuckDuckGo(web: WebContext, query: string, call: WebCall): Promise<SearchHit[]> {
  const wait = Math.max(0, nextQueryAt - performance.now());
  nextQueryAt = performance.now() + wait + DUCKDUCKGO_GAP_MS;
  await sleep(wait, call.signal);

  const service = "duckduckgo";
  const request = { path: "/lite/", parameters: { q: query }, headers: { accept: "text/html" } };
  const { status, text } = await queryService(
    web,
    { service, query, ...request, ifForbidden: DUCKDUCKGO_ADVICE },
    call,
  );
  const { hits, isChallenge } = parseResults(text);
  if (status === 202 || isChallenge) {
    throw new Problem(`The search failed: DuckDuckGo answered with a bot challenge. ${DUCKDUCKGO_ADVICE}`);
  }
  if (hits.length === 0 && !/no-results|No (more )?results/.test(text)) throw createFormatProblem(service);
  return hits.slice(0, MAX_HITS * 3).flatMap(({ title, url, snippet }) => {
    const target = resolveTarget(url);
    return target ? [{ title: stripHtml(title), url: target, snippet: stripHtml(snippet) }] : [];
  });
}

/** The fields of the hits are still HTML. */
function parseResults(html: string): { hits: SearchHit[]; isChallenge: boolean } {
  const hits: SearchHit[] = [];
  let isChallenge = false;
  const addTo = (field: keyof SearchHit): HTMLRewriterTypes.HTMLRewriterElementContentHandlers => ({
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

/** Finds where a result leads, past DuckDuckGo's redirect. It returns undefined for an advertisement. */
function resolveTarget(href: string): string | undefined {
  const isOwn = (url: URL | null): boolean => url?.hostname === "duckduckgo.com";
  const link = URL.parse(href.replaceAll("&amp;", "&"), "https://duckduckgo.com");
  const target = isOwn(link) ? URL.parse(link?.searchParams.get("uddg") ?? link?.href ?? "") : link;
  return isOwn(target) && /^\/y\.js|\/ads-by-/.test(target?.pathname ?? "") ? undefined : target?.href;
}

async function searchBrave(web: WebContext, query: string, call: WebCall): Promise<SearchHit[]> {
  const request = { path: "/res/v1/web/search", parameters: { q: query, count: String(MAX_HITS) } };
  const headers = { "x-subscription-token": web.settings.brave.api_key };
  const { text } = await queryService(web, { service: "brave", query, ...request, headers }, call);
  const found = parseAnswer("brave", BraveAnswer, text).web.results.slice(0, MAX_HITS);
  return found.map((hit) => ({ title: stripHtml(hit.title), url: hit.url, snippet: stripHtml(hit.description) }));
}

async function searchTavily(web: WebContext, query: string, call: WebCall): Promise<SearchHit[]> {
  const request = { path: "/search", json: { query, max_results: MAX_HITS } };
  const headers = { authorization: `Bearer ${web.settings.tavily.api_key}` };
  const { text } = await queryService(web, { service: "tavily", query, ...request, headers }, call);
  return parseAnswer("tavily", TavilyAnswer, text).results.map(toHit);
}

async function searchSearxng(web: WebContext, query: string, call: WebCall): Promise<SearchHit[]> {
  const request = { path: "/search", parameters: { q: query, format: "json" } };
  const ifForbidden = "The instance must list json under search.formats in its settings.yml.";
  const { text } = await queryService(web, { service: "searxng", query, ...request, ifForbidden }, call);
  const { results, unresponsive_engines: failed } = parseAnswer("searxng", SearxngAnswer, text);
  if (results.length > 0 || failed.length === 0) return results.map(toHit);
  const reasons = quoteUntrusted(shorten(failed.map((each) => each.join(": ")).join("\n"), 500));
  throw new Problem(`The search failed: SearXNG got no answer from these engines. Try later.\n${reasons}`);
}

function toHit({ title, url, content }: v.InferOutput<typeof results>[number]): SearchHit {
  return { title, url, snippet: content };
}

function stripHtml(html: string): string {
  return htmlToMarkdown(`<p>${html.slice(0, 4000)}</p>`, { format: "text" });
}

export async function searchCode(web: WebContext, query: string, call: WebCall): Promise<string> {
  const { api_key } = web.settings.sourcegraph;
  const limits = { display: String(MAX_MATCHES), "max-line-len": String(MAX_LINE_LENGTH) };
  const parameters = { q: query, v: "V3", t: "keyword", cm: "true", cl: "1", ...limits };
  const headers = { accept: "text/event-stream", ...(api_key && { authorization: `token ${api_key}` }) };
  const ifForbidden = "It needs a valid access token in options.web.sourcegraph.api_key.";
  const search = {
    service: SOURCEGRAPH,
    query,
    path: "/.api/search/stream",
    parameters,
    headers,
    ifForbidden,
  } as const;
  const events = parseEvents((await queryService(web, search, call)).text);
  const parseData = <Shape>(name: string, shape: v.GenericSchema<unknown, Shape>): Shape[] =>
    events.filter((event) => event.name === name).map(({ data }) => parseAnswer(SOURCEGRAPH, shape, data));

  const matches = parseData("matches", v.array(Match)).flat().slice(0, MAX_MATCHES);
  const faults = [...parseData("error", Notice), ...parseData("alert", Notice)].slice(0, 5).map(formatNotice);
  const isDone = events.some(({ name }) => name === "done");
  if (matches.length === 0 && faults.length > 0) {
    const reasons = quoteUntrusted(faults.join("\n"));
    throw new Problem(`Sourcegraph did not complete the search. Change the query.\n${reasons}`);
  }
  if (matches.length === 0 && !isDone) throw createFormatProblem(SOURCEGRAPH);

  const { matchCount = 0, skipped = [] } = parseData("progress", Progress).at(-1) ?? {};
  const notes = [...faults, ...skipped.slice(0, 5).map(({ title }) => `Skipped: ${excerptLine(title, 200)}`)];
  const body = [...matches.map(formatMatch), notes.join("\n")].filter(Boolean).join("\n\n");
  const count = matchCount > MAX_MATCHES ? `The first of ${matchCount} matches` : "Matches";
  const heading = matches.length === 0 ? "No matches. Try other words." : `${count} on Sourcegraph:`;
  const lines = [heading, body && quoteUntrusted(body), !isDone && "The answer ended early, so there may be more."];
  return lines.filter(Boolean).join("\n");
}

/** An event that the stream ends in the middle of is left out. */
function parseEvents(stream: string): { name: string; data: string }[] {
  const blocks = stream.replaceAll("\r\n", "\n").split("\n\n").slice(0, -1);
  return blocks.map((block) => {
    const lines = block.split("\n");
    const field = (name: string): string[] =>
      lines.filter((line) => line.startsWith(name)).map((line) => line.slice(name.length).trim());
    return { name: field("event:")[0] ?? "", data: field("data:").join("\n") };
  });
}

function formatNotice({ title, description, message }: v.InferOutput<typeof Notice>): string {
  return excerptLine([title, description, message].filter(Boolean).join(": "), 500);
}

function formatMatch(match: v.InferOutput<typeof Match>): string {
  const revision = (match.commit || match.oid).slice(0, 12);
  const place = `${match.repository}${revision && `@${revision}`} ${match.path}`.trim();
  // A chunk counts its lines from 0.
  const code = match.chunkMatches.flatMap(({ content, contentStart }) =>
    content
      .trimEnd()
      .split("\n")
      .map((line, index) => `${contentStart.line + index + 1}: ${line}`),
  );
  const symbols = match.symbols.map(({ name, kind }) => `${kind.toLowerCase()} ${name}`);
  const details = [...code, ...symbols, match.description, match.message.split("\n")[0] ?? ""].filter(Boolean);
  const shown = capList(details, MAX_LINES, () => "…");
  return [place, ...shown].map((line) => shorten(line, MAX_LINE_LENGTH)).join("\n  ");
}

async function queryService(
  web: WebContext,
  search: ServiceQuery,
  call: WebCall,
): Promise<{ status: number; text: string }> {
  const { service, query, path, parameters = {}, json } = search;
  refuseSecrets(query, "The query", web.mask);
  const url = new URL(web.settings[service].url ?? "");
  const bare = (text: string): string => text.replace(/\/$/, "");
  url.pathname = bare(url.pathname).replace(new RegExp(`${RegExp.escape(bare(path))}$`), "") + path;
  for (const [name, value] of Object.entries(parameters)) url.searchParams.set(name, value);

  function describe({ origin }: URL): string {
    if (origin === url.origin) return `search ${url.host} for ${JSON.stringify(query)}`;
    throw new Problem(`${url.host} redirected to ${origin}, which was not followed. Check options.web.${service}.url.`);
  }
  const headers = {
    accept: "application/json",
    ...search.headers,
    ...(json && { "content-type": "application/json" }),
  };
  const post = json && { method: "POST", body: JSON.stringify(json) };
  const request = { url, headers, ...post, describe, maxBytes: () => MAX_BYTES };
  const { status, bytes, isWhole } = await download(web, request, call);
  const text = web.mask.text(bytes.toString());

  if (status >= 300) {
    const said = text.trim() && !/^\s*</.test(text) ? `\n${quoteUntrusted(shorten(text.trim(), 500))}` : "";
    throw new Problem(`The search failed: ${url.host} answered HTTP ${status}. ${getAdvice(status, search)}${said}`);
  }
  if (!isWhole) throw new Problem(`${url.host} answered with more than ${formatSize(MAX_BYTES)}. Narrow the query.`);
  return { status, text };
}

function getAdvice(status: number, { service, ifForbidden }: ServiceQuery): string {
  if (status === 401 || status === 403) return ifForbidden ?? `Check options.web.${service}.api_key.`;
  if (status === 429) return "Its rate limit is reached: search again later.";
  return status >= 500 ? "Try again later." : `Check the query, and options.web.${service}.`;
}

function createFormatProblem(service: string): Problem {
  return new Problem(
    `The search failed: the answer is not in the form that ${service} gives. It may be a bot challenge or a ` +
      `sign-in page. Check options.web.${service}.url, or try later.`,
  );
}

function parseAnswer<Shape>(service: string, shape: v.GenericSchema<unknown, Shape>, text: string): Shape {
  const result = v.safeParse(v.pipe(v.string(), v.parseJson(), shape), text);
  if (!result.success) throw createFormatProblem(service);
  return result.output;
}
