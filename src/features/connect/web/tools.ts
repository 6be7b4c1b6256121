import * as v from "valibot";
import { type Operation, operation, type PreparedCall } from "../../../agent/index.ts";
import { count, nonEmptyText } from "../../../config/fields.ts";
import type { Reader } from "./page/reader.ts";
import type { WebParts } from "./parts.ts";
import type { WebSettings } from "./settings.ts";

export const textUpTo = (most: number): v.GenericSchema<string> =>
  v.pipe(nonEmptyText, v.maxLength(most, `must be at most ${most} characters`));

/** Only the guard knows where a request leads, so it puts each one to policy as it goes. */
export async function guarded<Output>(run: () => Promise<Output>): Promise<PreparedCall<Output>> {
  return { effects: [], run };
}

/** The setting that the chosen search service cannot work without, if it is missing. */
export function missingSetting(settings: WebSettings): string | undefined {
  const { search } = settings;
  if (search === "searxng") return settings.searxng.url ? undefined : "options.web.searxng.url";
  return search === "duckduckgo" || settings[search].api_key ? undefined : `options.web.${search}.api_key`;
}

/** `onRead` is told the URL of each document that was really shown. */
export function webTools(parts: WebParts, onRead?: (url: string) => void): Operation[] {
  const shared = { listing: "indexed", readOnly: true } as const;
  const searching = {
    ...shared,
    input: v.object({ query: textUpTo(1000) }),
    subject: (input: { query: string }): string => input.query,
    render: (report: string): string => report,
  };
  let reader: Promise<Reader> | undefined;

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
    prepare: (wish, call) =>
      guarded(async () => {
        reader ??= import("./page/reader.ts").then(({ Reader }) => new Reader(parts));
        const reading = await (await reader).read(wish, call.session.id, call);
        onRead?.(reading.url);
        return reading;
      }),
    render: ({ report }) => report,
    images: ({ image }) => (image ? [image] : []),
  });

  const search = operation({
    ...searching,
    summary: "Search the web, for titles, URLs and snippets. Read a result with web_fetch.",
    names: { tool: "web_search" },
    kind: "fetch",
    prepare: ({ query }, call) => guarded(async () => (await import("./search/web.ts")).searchWeb(parts, query, call)),
  });

  const sourcegraph = operation({
    ...searching,
    summary:
      'Search the code of public repositories on Sourcegraph. A query has words, "phrases" or /regexps/, and filters ' +
      "such as repo:, file:, lang: and type:symbol.",
    names: { tool: "sourcegraph" },
    kind: "fetch",
    prepare: ({ query }, call) =>
      guarded(async () => (await import("./search/sourcegraph.ts")).searchCode(parts, query, call)),
  });

  return missingSetting(parts.settings) ? [fetch, sourcegraph] : [fetch, search, sourcegraph];
}
