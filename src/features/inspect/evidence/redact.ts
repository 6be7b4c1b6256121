import { shorten } from "../../../core/format.ts";
import type { Json } from "../../../core/message.ts";

const HIDDEN = "[redacted]";
const LONGEST_TEXT = 2000;
const LONGEST_LIST = 200;

const SECRET_NAME = "(?:key|token|secret|passw(?:or)?d|pwd|credentials?|authorization|cookie)";

/** The first group of each is kept, and the rest of the match is hidden. */
const SECRETS = [
  /()-----BEGIN [A-Z ]*PRIVATE KEY[\s\S]*?(?:-----END [A-Z ]*-----|$)/g,
  /(:\/\/)(?:[^\s/]+|[^\s/:]+:[^\s@]+)(?=@)/g,
  /([?&][\w.%-]{1,64}=)[^\s&"']+/g,
  /(\b(?:authorization|cookie)["']?\s?:\s?)[^\n]+/gi,
  /(\b(?:Bearer|Basic) )[\w.~+/=-]{8,}/g,
  new RegExp(`(${SECRET_NAME}\\\\?["']? ?[=:] ?)(?!\\[masked:)(?:\\\\?"[^"\\n]*"|'[^'\\n]*'|[^\\s,;&]+)`, "gi"),
  new RegExp(`(--[\\w-]{0,32}${SECRET_NAME} )\\S+`, "gi"),
  /()\b(?:[spr]k[-_]|gh[opsur]_|github_pat_|glpat-|xox[a-z]-|hf_|npm_|gsk_|xai-|AIza|AKIA|ASIA|ya29\.|eyJ)[\w.-]{12,}/g,
  /()(?<![\w+-])(?=[\w+-]*\d)(?=[\w+-]*[a-z])(?:[a-z\d]{32,}|(?=[\w+-]*[A-Z])[\w+-]{32,})[\w+/=-]*/g,
  /()(?<![\w+/.>~-])(?=[\w+/]*\d)(?=[\w+/]*[A-Z])[A-Za-z\d+][A-Za-z\d+/]{39,}=*/g,
  /()(?<![\w.+-])[\w.+-]{1,64}@[a-z\d-]+(?:\.[a-z\d-]+)*\.[a-z]{2,}/gi,
];

/** Every text at or below such a key is hidden. A key may be dotted, as a setting's is. */
const SECRET_KEY = new RegExp(`(^|\\.)(env|headers|args|extra_args|user)(\\.|$)|${SECRET_NAME}$`, "i");

/** Some services take the key as a step of the path, where it has no shape to know it by. */
const WEB_ADDRESS = /(\b(?:http|ws)s?:\/\/[^\s/?#"']+)([^\s?#"']*)([?#][^\s"']+)?/gi;
const COMMON_STEP =
  /^(|v\d(\.\d)?(alpha|beta)?|api|mcp|sse|openai|anthropic|messages|chat|completions|responses|models|traces|\.well-known|agent-card\.json)[.,:;)]*$/;

function withoutPath(_: string, site: string, path: string, query: string = ""): string {
  const steps = path.split("/").map((step) => (COMMON_STEP.test(step) ? step : HIDDEN));
  return site + steps.join("/") + (query && query.charAt(0) + HIDDEN);
}

export interface Redactor {
  text(text: string): string;
  /** A copy without secrets, or the names of the user's folders. */
  value(value: unknown): Json;
}

/** `known` hides the secrets that bmo knows of. Each folder is replaced by its stand-in, in order. */
export function redactor(known: (text: string) => string, folders: [path: string, standIn: string][]): Redactor {
  const places = folders
    .filter(([path]) => path.length > 1)
    .map(([path, standIn]) => ({ pattern: new RegExp(`${RegExp.escape(path)}(?![\\w-])`, "g"), standIn }));

  function text(whole: string): string {
    // Far more is looked at than is kept, so that the cut leaves no half of a secret unrecognised.
    let shown = shorten(known(whole), LONGEST_TEXT * 4).replace(/(?<=\s)\S{1,200}…$/, "…");
    for (const { pattern, standIn } of places) shown = shown.replace(pattern, standIn);
    for (const pattern of SECRETS) shown = shown.replace(pattern, `$1${HIDDEN}`);
    return shorten(shown.replace(WEB_ADDRESS, withoutPath), LONGEST_TEXT);
  }

  function value(given: unknown, isSecret: boolean = false): Json {
    if (typeof given === "string") return isSecret ? HIDDEN : text(given);
    if (Array.isArray(given)) return given.slice(-LONGEST_LIST).map((item) => value(item, isSecret));
    if (typeof given !== "object" || given === null) return (given ?? null) as Json;
    const entries = Object.entries(given).filter(([, inner]) => inner !== undefined);
    return Object.fromEntries(
      entries.map(([key, inner]) => [text(key), value(inner, isSecret || key === "base64" || SECRET_KEY.test(key))]),
    );
  }

  return { text, value: (given) => value(given) };
}
