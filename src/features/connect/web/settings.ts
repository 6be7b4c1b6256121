// The web tools' settings.
import * as v from "valibot";
import { oneOf, seconds, url } from "../../../config/fields.ts";
import { defineSetting } from "../../../config/schema.ts";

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

export const webSetting = defineSetting({
  key: "options.web",
  schema: v.optional(WebSettings, {}),
  traits: { "options.web.*.api_key": ["secret", "mayBeUnset"] },
});
