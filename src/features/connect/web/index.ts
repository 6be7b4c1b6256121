// The web tools and their settings: fetching, searching, and a sub-agent that does both. Each is loaded on first use.
import * as v from "valibot";
import {
  type AgentRuntime,
  DELEGATING_DEPTH,
  defineFeature,
  type Feature,
  type Operation,
  operation,
  type PreparedCall,
} from "../../../agent/index.ts";
import { count, nonEmptyText, oneOf, seconds, url } from "../../../config/fields.ts";
import { defineSetting } from "../../../config/schema.ts";
import type { PageReader } from "./reader.ts";
import type { WebContext } from "./request.ts";

const SEARCH_SERVICES = ["duckduckgo", "brave", "tavily", "searxng"] as const;
export type SearchService = (typeof SEARCH_SERVICES)[number];

const key = v.optional(v.pipe(v.string(), v.trim(), v.regex(/^[!-~]*$/, "must be one word of ASCII text")), "");

/** Each service has a table of its own, so that choosing another never hands it the first one's key. */
const keyedAt = (home: string) => v.optional(v.object({ url: v.optional(url, home), api_key: key }), {});

export const WebSettings = v.object({
  timeout: v.optional(seconds, 30),
  search: v.optional(oneOf(SEARCH_SERVICES), "duckduckgo"),
  duckduckgo: v.optional(v.object({ url: v.optional(url, "https://lite.duckduckgo.com") }), {}),
  brave: keyedAt("https://api.search.brave.com"),
  tavily: keyedAt("https://api.tavily.com"),
  searxng: v.optional(v.object({ url: v.optional(url) }), {}),
  sourcegraph: keyedAt("https://sourcegraph.com"),
});
export type WebSettings = v.InferOutput<typeof WebSettings>;

const webSetting = defineSetting({
  key: "options.web",
  schema: v.optional(WebSettings, {}),
  traits: { "options.web.*.api_key": ["secret", "mayBeUnset"] },
});

export const webFeature = defineFeature({
  name: "web",
  scope: "project",
  settings: [webSetting],
  conditionalTools: ["web_search", "agentic_fetch"],
  create,
});

function create(agent: AgentRuntime): Feature {
  const settings = webSetting.read(agent.config);
  const disabled = agent.config.options.disabled_tools;
  const web = { settings, env: agent.options.env, mask: agent.mask };
  const createTools = (onRead?: (url: string) => void): Operation[] => createWebTools(web, onRead);

  const agenticFetch = operation({
    summary:
      "Have a sub-agent search and read the web, and get only its answer and sources, which spares your context. " +
      "It sees only the prompt, and the url to begin at if you give one.",
    input: v.object({ prompt: textUpTo(20_000), url: v.optional(textUpTo(8000)) }),
    names: { tool: "agentic_fetch" },
    kind: "fetch",
    listing: "indexed",
    maxDepth: DELEGATING_DEPTH,
    subject: (input) => input.prompt,
    prepare: (task, call) =>
      prepareGuarded(async () => (await import("./research.ts")).research(agent, createTools, task, call)),
    render: ({ report }) => report,
    exitCode: ({ isAnswered }) => (isAnswered ? 0 : 1),
  });

  return {
    operations: [...createTools(), ...(disabled.includes("web_fetch") ? [] : [agenticFetch])],

    async beforeRun({ session, parent }) {
      const missing = findMissingSetting(settings);
      if (!missing || parent || disabled.includes("web_search")) return;
      session.append("warning.raised", { text: `web_search is not offered, since ${missing} is not set.` });
    },
  };
}

/** `onRead` is told the URL of each document that was really shown. */
function createWebTools(web: WebContext, onRead?: (url: string) => void): Operation[] {
  const shared = { listing: "indexed", readOnly: true } as const;
  const searching = {
    ...shared,
    input: v.object({ query: textUpTo(1000) }),
    subject: (input: { query: string }): string => input.query,
    render: (report: string): string => report,
  };
  let reader: Promise<PageReader> | undefined;

  const fetch = operation({
    ...shared,
    summary:
      "Fetch a URL from the web: a page as Markdown, other text as it is, or an image. A long one comes in pages: " +
      "give page for the next, or find for the page that holds a phrase. raw gives the HTML itself.",
    input: v.object({
      url: textUpTo(8000),
      page: v.optional(count),
      find: v.optional(textUpTo(200)),
      raw: v.optional(v.boolean()),
    }),
    names: { tool: "web_fetch" },
    kind: "fetch",
    subject: ({ url, page = 1 }) => (page > 1 ? `${url} page ${page}` : url),
    prepare: (input, call) =>
      prepareGuarded(async () => {
        reader ??= import("./reader.ts").then(({ PageReader }) => new PageReader(web));
        const output = await (await reader).read(input, call.session.id, call);
        onRead?.(output.url);
        return output;
      }),
    render: ({ report }) => report,
    images: ({ image }) => (image ? [image] : []),
  });

  const search = operation({
    ...searching,
    summary: "Search the web, for titles, URLs and snippets. Read a result with web_fetch.",
    names: { tool: "web_search" },
    kind: "fetch",
    prepare: ({ query }, call) => prepareGuarded(async () => (await import("./search.ts")).searchWeb(web, query, call)),
  });

  const sourcegraph = operation({
    ...searching,
    summary:
      'Search the code of public repositories on Sourcegraph. A query has words, "phrases" or /regexps/, and filters ' +
      "such as repo:, file:, lang: and type:symbol.",
    names: { tool: "sourcegraph" },
    kind: "fetch",
    prepare: ({ query }, call) =>
      prepareGuarded(async () => (await import("./search.ts")).searchCode(web, query, call)),
  });

  return findMissingSetting(web.settings) ? [fetch, sourcegraph] : [fetch, search, sourcegraph];
}

/** Prepares a call with no effects. Only the network guard knows where a request leads, and it asks policy itself. */
async function prepareGuarded<Output>(run: () => Promise<Output>): Promise<PreparedCall<Output>> {
  return { effects: [], run };
}

/** Names the setting that the chosen search service cannot work without, if it is missing. */
function findMissingSetting(settings: WebSettings): string | undefined {
  const { search } = settings;
  if (search === "searxng") return settings.searxng.url ? undefined : "options.web.searxng.url";
  return search === "duckduckgo" || settings[search].api_key ? undefined : `options.web.${search}.api_key`;
}

function textUpTo(most: number): v.GenericSchema<string> {
  return v.pipe(nonEmptyText, v.maxLength(most, `must be at most ${most} characters`));
}
