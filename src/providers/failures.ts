// Turns a provider's error, or a failure to reach it, into a `ProviderProblem` that says what happened, what could
// help, and what the user should do.
import { getErrorCode, getErrorMessage, Problem } from "../core/errors.ts";
import { shorten } from "../core/format.ts";
import { isObject, type JsonObject } from "../core/json.ts";
import { AUTHORITY_ADVICE, isUntrustedCertificate } from "../core/network.ts";
import { describeKeyPlaces } from "./credentials.ts";
import type { Provider } from "./provider.ts";
import type { ModelTarget } from "./target.ts";

/** The kind says what could help: waiting, another account or provider, a smaller request, or only the user. */
type FailureKind = "transient" | "quota" | "overflow" | "fatal";

type Details = Partial<Omit<ProviderProblem, keyof Problem | "kind" | "reason" | "advice" | "withNote">>;

export class ProviderProblem extends Problem {
  readonly kind: FailureKind;
  /** The reason says what happened, without the advice. */
  readonly reason: string;
  readonly advice: string;
  /** The advice points to a setting or a flag, which is of no use while a provider is first being set up. */
  declare readonly adviceNamesSetting?: boolean;
  /** This is how long the server asked bmo to wait. */
  declare readonly retryAfterMs?: number;
  /** This is the server's message, if it found fault with the request itself. */
  declare readonly rejection?: string;
  /** Nothing listens at the provider's address. Waiting will not help, but another provider may. */
  declare readonly isDown?: boolean;
  /** The next attempt will ask for a shorter reply. */
  declare readonly lowersOutputLimit?: boolean;
  /** After an overflow, these are the server's limit and the size of the prompt, if it stated them. */
  declare readonly limitTokens?: number;
  declare readonly promptTokens?: number;
  /** This counts the prompt and the output limit together. */
  declare readonly requestedTokens?: number;
  /** The limit is the account's tokens a minute, not the model's window. */
  declare readonly isPerMinute?: boolean;
  /** This is the `provider/model` that failed, which may be a fallback. */
  declare origin?: string;

  constructor(kind: FailureKind, reason: string, advice: string, details: Details = {}) {
    super(`${reason}. ${advice}`);
    Object.assign(this, details);
    this.kind = kind;
    this.reason = reason;
    this.advice = advice;
  }

  /** Returns a copy with one more sentence on what happened. */
  withNote(note: string, details: Details = {}): ProviderProblem {
    return new ProviderProblem(this.kind, `${this.reason}. ${note}`, this.advice, { ...this, ...details });
  }
}

type FailedTarget = Pick<ModelTarget, "provider" | "model">;

type OverflowSizes = Pick<ProviderProblem, "limitTokens" | "promptTokens" | "requestedTokens" | "isPerMinute">;

/** This is an error as a server reported it, in an HTTP response or inside a stream. */
interface ErrorReport {
  status?: number;
  /** The error's types and codes are more reliable than its message. */
  codes: string;
  message: string;
  /** These are the error's own fields, as JSON. */
  fields: string;
}

interface Diagnosis {
  kind: FailureKind;
  matches(report: ErrorReport): boolean;
  what: string;
  advice(target: FailedTarget): string;
  namesSetting?(target: FailedTarget): boolean;
}

const QUOTA_CODES =
  /insufficient_quota|billing_error|credit_balance_exhausted|(spend|usage)_limit_(reached|exceeded)|PerDay/;
const KEY_CODES =
  /authentication_error|invalid_api_key|API_KEY_INVALID|UnrecognizedClient|ExpiredToken|InvalidSignature/;
const OVERFLOW_CODES = /context_length_exceeded|exceed_context_size|request_too_large/;
const OVERFLOW_MESSAGES = [
  /(prompt|input) is too long|input token count.*exceeds|reduce the length/i,
  /maximum (context|prompt|model) length|(exceed|greater than).{0,40}context/i,
  /context (size|length|window).{0,20}exceeded|context.{0,10}overflows/i,
  /request too large|payload size exceeds/i,
];
const REJECTION_STATUSES = [400, 402, 413, 422];
/** What a model cannot take is a 500 from llama.cpp, and a 404 from OpenRouter. */
const REJECTION_MESSAGE = /not supported|must alternate|support image/i;
/** Ollama, OpenRouter, llama.cpp and vLLM say in these words that a model cannot call tools. */
const NO_TOOLS_MESSAGE = /does not support tools|support tool use|requires --(jinja|enable-auto-tool-choice)/i;
const PROXY_LOGIN = {
  what: "is behind a proxy that wants a login",
  advice: "Put it in the proxy variable, as in HTTPS_PROXY=http://USER:PASSWORD@HOST:PORT.",
};

const MAX_QUOTE_LENGTH = 400;
const UNIT_MS: Record<string, number> = { h: 3_600_000, m: 60_000, s: 1000, ms: 1 };

/** The first diagnosis that matches wins. */
const DIAGNOSES: Diagnosis[] = [
  {
    kind: "quota",
    matches: ({ status, codes, message }) =>
      status === 402 || QUOTA_CODES.test(codes) || /credit balance is too low|\blimit: 0\b/i.test(message),
    what: "says that the account's quota or credit is used up",
    advice: () => "Add credit or raise the limit there, or choose another provider with --model.",
    namesSetting: () => true,
  },
  {
    kind: "fatal",
    matches: ({ status, codes }) => status === 401 || KEY_CODES.test(codes),
    what: "wants a valid API key",
    advice: ({ provider: { id, vendor, credentialSource } }) =>
      credentialSource ? `Check ${credentialSource}.` : `Set ${describeKeyPlaces(id, vendor)}.`,
    namesSetting: ({ provider }) => !provider.credentialSource || Boolean(provider.settings.api_key?.trim()),
  },
  {
    kind: "overflow",
    matches: ({ status, codes, message }) =>
      status === 413 || OVERFLOW_CODES.test(codes) || OVERFLOW_MESSAGES.some((pattern) => pattern.test(message)),
    what: "says that the conversation is too long for the model",
    advice: () => "Start a new session, or choose a model with a larger context window.",
  },
  {
    kind: "transient",
    matches: ({ status, codes }) => status === 429 || /rate_limit|slow_down|too_many_requests|throttling/i.test(codes),
    what: "is limiting the rate of requests",
    advice: () => "Try again later, or choose another model with --model.",
    namesSetting: () => true,
  },
  {
    kind: "transient",
    matches: ({ codes }) => /tool_use_failed|output_parse_failed/.test(codes),
    what: "could not read the model's own tool call",
    advice: () => "Try again, or choose a stronger model with --model.",
    namesSetting: () => true,
  },
  {
    kind: "fatal",
    matches: ({ message }) => NO_TOOLS_MESSAGE.test(message),
    what: "cannot call tools with this model",
    advice: () => "Choose a model made for tool calls, or start the server with any flag that it names.",
  },
  { kind: "fatal", matches: ({ status }) => status === 407, what: PROXY_LOGIN.what, advice: () => PROXY_LOGIN.advice },
  {
    kind: "fatal",
    matches: ({ status }) => status === 403,
    what: "denied access",
    advice: ({ model }) => `Check that the key's account may use ${model}.`,
  },
  {
    kind: "fatal",
    matches: ({ status, codes, message }) =>
      status === 404 || /model_not_found|model_decommissioned/.test(codes) || /not a valid model/i.test(message),
    what: "does not know this model or address",
    advice: ({ model, provider }) => `Check the model id "${model}", and base_url under [providers.${provider.id}].`,
    namesSetting: () => true,
  },
  {
    kind: "fatal",
    matches: ({ status = 0 }) => status >= 300 && status < 400,
    what: "redirected the request, which bmo does not follow",
    advice: ({ provider }) => `Set base_url under [providers.${provider.id}] to the final address.`,
    namesSetting: () => true,
  },
  {
    kind: "transient",
    matches: ({ status, codes }) =>
      status === undefined ? !/invalid_|validation/i.test(codes) : status >= 500 || status === 408 || status === 409,
    what: "failed to answer",
    advice: () => "Try again later, or choose another provider with --model.",
    namesSetting: () => true,
  },
];

const REJECTED: Omit<Diagnosis, "matches"> = {
  kind: "fatal",
  what: "rejected the request",
  advice: ({ provider }) =>
    `Check the settings under [providers.${provider.id}], or try a new session or another model.`,
  namesSetting: () => true,
};

const LIMIT_PATTERNS = [
  /"n_ctx":(\d+)/,
  /(?:tokens|\+ \d+) > (\d+)/,
  /maximum (?:context|prompt|model) length (?:is|of) (\d+)/i,
  /tokens allowed \(?(\d+)/,
  /configured limit of (\d+)/,
  /context (?:size \(|length of only )(\d+)/,
  /\(TPM\): Limit (\d+)/,
];
const PROMPT_PATTERNS = [
  /(?:prompt \(length|request contains) (\d+)/,
  /"n_prompt_tokens":(\d+)/,
  /\b(\d+) (?:tokens|\+ \d+) > \d/,
  /\b(\d+) in (?:the|your) messages/,
  /(?:resulted in|(?:prompt|request) has|prompt contains(?: at least)?) (\d+)/,
  /(?:input token count|request) \((\d+)/,
];
const REQUESTED_PATTERNS = [/requested (?:about )?(\d+)(?! output|\d)/i];

/** Explains an error response or what an SDK threw. Both have `status`, `headers` and `error`, the parsed body. */
export function diagnoseFailure(error: unknown, target: FailedTarget): ProviderProblem {
  if (error instanceof ProviderProblem) return error;
  const { status, headers, error: body } = error as { status?: number; headers?: Headers; error?: unknown };
  const report = parseErrorReport(status, body ?? getErrorMessage(error), headers);
  const { kind, what, advice, namesSetting } = DIAGNOSES.find(({ matches }) => matches(report)) ?? REJECTED;
  const quote = sanitizeServerText(report.message, target.provider);
  const reason = [`${describeProvider(target.provider)} ${what}`, report.status && `HTTP ${report.status}`, quote];
  const isRejection = REJECTION_STATUSES.includes(status ?? 0) || REJECTION_MESSAGE.test(report.message);
  return new ProviderProblem(kind, reason.filter(Boolean).join(": "), advice(target), {
    adviceNamesSetting: namesSetting?.(target),
    retryAfterMs: readRetryAfterMs(headers, report),
    rejection: isRejection ? report.message : undefined,
    ...(kind === "overflow" && parseOverflowSizes(report.fields)),
  });
}

/** Explains why `fetch` got no response. */
export function diagnoseUnreachable(error: unknown, provider: Provider): ProviderProblem {
  const place = describeProvider(provider);
  const code = getErrorCode(error) ?? "";
  const message = sanitizeServerText(getErrorMessage(error), provider);
  if (isUntrustedCertificate(error)) {
    return new ProviderProblem("fatal", `${place} has a certificate that is not trusted (${code})`, AUTHORITY_ADVICE);
  }
  if (/tunnel: 407/.test(message))
    return new ProviderProblem("fatal", `${place} ${PROXY_LOGIN.what}`, PROXY_LOGIN.advice);
  const address = `base_url under [providers.${provider.id}]`;
  if (/refused/i.test(code)) {
    const advice = `Start the server, or check ${address} and any proxy variables.`;
    return new ProviderProblem("fatal", `${place} refused the connection`, advice, {
      isDown: true,
      adviceNamesSetting: true,
    });
  }
  const advice = `Check the network, and ${address}.`;
  return new ProviderProblem("transient", `${place} cannot be reached: ${message}`, advice, {
    adviceNamesSetting: true,
  });
}

export function describeProvider(provider: Provider): string {
  return `${provider.id} (${new URL(provider.baseUrl).host})`;
}

/** Reduces a server's text to one short line, without credentials or anything that a terminal would obey. */
export function sanitizeServerText(message: string, provider: Provider): string {
  const secrets = provider.secrets().filter((key) => key.length > 3);
  const masked = secrets.reduce((line, secret) => line.replaceAll(secret, "[key]"), Bun.stripANSI(message));
  return shorten(masked.replace(/[\p{Cc}\p{Cf}\s]+/gu, " ").trim(), MAX_QUOTE_LENGTH).replace(/\.$/, "");
}

function parseErrorReport(status: number | undefined, body: unknown, headers: Headers | undefined): ErrorReport {
  const inner = isObject(body) && body.error ? body.error : body;
  const detail: JsonObject = isObject(inner) ? inner : { message: String(inner) };
  const message = typeof detail.message === "string" ? detail.message : JSON.stringify(detail);
  // OpenRouter passes on the words of the provider behind it.
  const upstream = isObject(detail.metadata) && typeof detail.metadata.raw === "string" ? detail.metadata.raw : "";
  const statusInStream = typeof detail.code === "number" && detail.code >= 400 && detail.code < 600;
  // Anthropic's and Google's finer codes are among the details.
  const finer = JSON.stringify(detail.details ?? "").match(/"(error_code|reason|quotaId)":"[^"]*"/g) ?? [];
  return {
    status: status ?? (statusInStream ? Number(detail.code) : undefined),
    codes: [detail.type, detail.code, headers?.get("x-amzn-errortype"), ...finer].join(" "),
    fields: JSON.stringify(detail),
    message: `${message} ${upstream}`.trim(),
  };
}

function readRetryAfterMs(headers: Headers | undefined, { message, fields }: ErrorReport): number | undefined {
  const after = headers?.get("retry-after") || undefined;
  const readings = [
    Number(headers?.get("retry-after-ms") || undefined),
    Number(after) * 1000,
    Date.parse(after ?? "") - Date.now(),
    Number(/"retryDelay":"([\d.]+)s"/.exec(fields)?.[1]) * 1000,
    parseDelayMs(message),
  ];
  const delay = readings.find((reading) => !Number.isNaN(reading));
  return delay === undefined ? undefined : Math.max(0, Math.ceil(delay));
}

/** Reads "try again in 7m12.5s". */
function parseDelayMs(message: string): number {
  const written = /try again in ((?:[\d.]{1,12}(?:ms|[hms]))+)\b/.exec(message)?.[1];
  if (!written) return Number.NaN;
  const terms = [...written.matchAll(/([\d.]+)(ms|[hms])/g)];
  return terms.reduce((sum, [, amount, unit = ""]) => sum + Number(amount) * (UNIT_MS[unit] ?? 0), 0);
}

/** Reads the token counts in an overflow error, which each server words in its own way. */
function parseOverflowSizes(fields: string): OverflowSizes {
  const first = (patterns: RegExp[]): number | undefined =>
    patterns.map((pattern) => Number(pattern.exec(fields)?.[1])).find((figure) => figure > 0);
  const requestedTokens = first(REQUESTED_PATTERNS);
  const reserved = first([/\b(\d+) in the output/]);
  return {
    limitTokens: first(LIMIT_PATTERNS),
    promptTokens: first(PROMPT_PATTERNS) ?? (requestedTokens && reserved && requestedTokens - reserved),
    requestedTokens,
    isPerMinute: fields.includes("(TPM)"),
  };
}
