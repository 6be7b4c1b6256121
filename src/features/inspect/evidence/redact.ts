// Makes data safe to post in a bug report. The redactor hides secrets and folder names, and an outline drops all free
// text.
import { isTable, type Table } from "../../../config/settings.ts";
import { shorten } from "../../../core/format.ts";
import type { Json } from "../../../core/message.ts";

interface Redactor {
  text(text: string): string;
  /** Gives a copy without secrets or the names of the user's folders. */
  value(value: unknown): Json;
}

type LabelPatterns = [key: RegExp, text: RegExp][];

const HIDDEN = "[redacted]";
const MAX_TEXT_LENGTH = 2000;
const MAX_LIST_LENGTH = 200;

const SECRET_NAME = "(?:key|token|secret|passw(?:or)?d|pwd|credentials?|authorization|cookie)";

/** The first group of each pattern is kept, and the rest of the match is hidden. */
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

const WORD = /^[a-z][a-z_.\d]{0,40}$/;
/** A model's name may hold much, but a remote agent's may be a URL. */
const NAME = /^(?!.*:\/\/)[\w./:@-]{1,80}$/;
const ID = /^([a-z]+_[\da-f]{12}(#\d+)?|(call|toolu)_[\w-]+)$/;

/** In events and statuses, the text under these keys is kept if it matches the key's pattern. */
const RECORD_LABELS: LabelPatterns = [
  [
    /^(type|kind|role|source|state|status|stage|stop|outcome|by|(next_)?actor|choice|scope|how|cause|step|mode|code)$/,
    WORD,
  ],
  [/^(backend|edits)$/, WORD],
  [/^((default_)?model|origin|agent|tool)$/, NAME],
  [/^(id|\w+_id|callId|child|cite)$/, ID],
  [/^(time|date)$/, /^[\d:.TZ-]+$/],
];

/** In settings, the text is kept if the last part of its key is one of these, and it matches the pattern. */
const SETTING_LABELS: LabelPatterns = [
  [/^(type|backend|engine|search|sandbox_mode|grant)$/, WORD],
  [/^((\w+_)?model(_fallback)?|\w+_tools|allowed|region)$/, NAME],
  [/^((\w+_)?url|endpoint)$/, /^https?:\/\/[^\s"']+$/i],
];

/** Below these keys, even a label could be the user's or the model's. */
const FREE_FORM_KEY = /^(input|arguments|replay|tools|messages)$/;

/** `known` hides the secrets that bmo knows of. Each folder is replaced by its placeholder, in order. */
export function createRedactor(
  known: (text: string) => string,
  folders: [path: string, placeholder: string][],
): Redactor {
  const places = folders
    .filter(([path]) => path.length > 1)
    .map(([path, placeholder]) => ({ pattern: new RegExp(`${RegExp.escape(path)}(?![\\w-])`, "g"), placeholder }));

  function text(whole: string): string {
    // Far more is looked at than is kept, so that the cut leaves no half of a secret unrecognised.
    let shown = shorten(known(whole), MAX_TEXT_LENGTH * 4).replace(/(?<=\s)\S{1,200}…$/, "…");
    for (const { pattern, placeholder } of places) shown = shown.replace(pattern, placeholder);
    for (const pattern of SECRETS) shown = shown.replace(pattern, `$1${HIDDEN}`);
    return shorten(shown.replace(WEB_ADDRESS, redactUrlPath), MAX_TEXT_LENGTH);
  }

  function value(given: unknown, isSecret: boolean = false): Json {
    if (typeof given === "string") return isSecret ? HIDDEN : text(given);
    if (Array.isArray(given)) return given.slice(-MAX_LIST_LENGTH).map((item) => value(item, isSecret));
    if (typeof given !== "object" || given === null) return (given ?? null) as Json;
    const entries = Object.entries(given).filter(([, inner]) => inner !== undefined);
    return Object.fromEntries(
      entries.map(([key, inner]) => [text(key), value(inner, isSecret || key === "base64" || SECRET_KEY.test(key))]),
    );
  }

  return { text, value: (given) => value(given) };
}

/** Keeps a value's shape, numbers and labels. Other text is replaced by its length, so a new field is safe. */
export function outlineValue(value: unknown, key: string = "", owner: Table = {}): unknown {
  const isFreeForm = FREE_FORM_KEY.test(key) && typeof value === "object" && value !== null;
  if (isFreeForm) return formatLength(JSON.stringify(value));
  if (typeof value === "string") {
    const isLabel = matchesLabel(RECORD_LABELS, key, value) || (isComponentName(key, owner) && NAME.test(value));
    return isLabel ? value : formatLength(value);
  }
  if (Array.isArray(value)) return value.map((item) => outlineValue(item));
  if (!isTable(value)) return value;
  const fields = Object.entries(value).map(([name, inner], index) => [
    /^\w+$/.test(name) ? name : `${index + 1} ${formatLength(name)}`,
    outlineValue(inner, name, value),
  ]);
  return Object.fromEntries(fields);
}

/** Outlines a setting, whose key is dotted. A URL is kept, for the redactor to deal with. */
export function outlineSetting(value: unknown, key: string): unknown {
  if (Array.isArray(value)) return value.map((item) => outlineSetting(item, key));
  const isLabel = typeof value === "string" && matchesLabel(SETTING_LABELS, key.slice(key.lastIndexOf(".") + 1), value);
  return isLabel ? value : outlineValue(value);
}

function redactUrlPath(_: string, site: string, path: string, query: string = ""): string {
  const steps = path.split("/").map((step) => (COMMON_STEP.test(step) ? step : HIDDEN));
  return site + steps.join("/") + (query && query.charAt(0) + HIDDEN);
}

/** Says whether a key names a called tool, a provider or a server. The user names other things, such as checkpoints. */
function isComponentName(key: string, { type }: Table): boolean {
  return key === "name" ? type === "tool_call" : key === "id" && type !== undefined;
}

function matchesLabel(shapes: LabelPatterns, key: string, text: string): boolean {
  return shapes.some(([keys, shape]) => keys.test(key) && shape.test(text));
}

function formatLength(text: string): string {
  return `[${text.length} characters]`;
}
