import { codeOf, messageOf, Problem } from "../core/errors.ts";
import type { Target } from "./direct.ts";
import { isObject, type JsonObject } from "./json.ts";
import { headerSecrets, keyPlaces, type Provider } from "./provider.ts";

/** What could help: waiting, another account or provider, a smaller request, or only the user. */
export type FailureKind = "transient" | "quota" | "overflow" | "fatal";

interface Details {
  /** How long the server asked to be left alone. */
  retryAfterMs?: number;
  /** The server's words, when it found fault with the request itself. */
  rejection?: string;
}

export class ProviderProblem extends Problem {
  readonly kind: FailureKind;
  /** What happened, without the advice. */
  readonly reason: string;
  readonly advice: string;
  readonly retryAfterMs?: number;
  readonly rejection?: string;

  constructor(kind: FailureKind, reason: string, advice: string, details: Details = {}) {
    super(`${reason}. ${advice}`);
    this.kind = kind;
    this.reason = reason;
    this.advice = advice;
    this.retryAfterMs = details.retryAfterMs;
    this.rejection = details.rejection;
  }
}

/** An error as a server reported it, in an HTTP response or inside a stream. */
interface Report {
  status?: number;
  /** Its types and codes, which are more reliable than its words. */
  codes: string;
  words: string;
}

interface Diagnosis {
  kind: FailureKind;
  fits(report: Report): boolean;
  what: string;
  advice(target: Target): string;
}

const QUOTA_CODES = /insufficient_quota|billing_error|credit_balance_exhausted|(spend|usage)_limit_(reached|exceeded)/;
const OVERFLOW_CODES = /context_length_exceeded|exceed_context_size|request_too_large/;
const OVERFLOW_WORDS =
  /(prompt|input) is too long|maximum context length|(exceed|greater than).{0,40}context|reduce the length|request too large/i;
const REJECTION_STATUSES = [400, 402, 413, 422];
/** What a model cannot take is a 500 from llama.cpp, and a 404 from OpenRouter. */
const REJECTION_WORDS = /not supported|must alternate|support image/i;
const LONGEST_QUOTE = 400;

/** The first that fits wins. */
const DIAGNOSES: Diagnosis[] = [
  {
    kind: "quota",
    fits: ({ status, codes, words }) =>
      status === 402 || QUOTA_CODES.test(codes) || /credit balance is too low/i.test(words),
    what: "says that the account's quota or credit is used up",
    advice: () => "Add credit or raise the limit there, or choose another provider with --model.",
  },
  {
    kind: "fatal",
    fits: ({ status, codes }) => status === 401 || /authentication_error|invalid_api_key/.test(codes),
    what: "wants a valid API key",
    advice: ({ provider }) =>
      provider.key ? `Check ${provider.key.source}.` : `Set ${keyPlaces(provider.id, provider.vendor)}.`,
  },
  {
    kind: "overflow",
    fits: ({ status, codes, words }) => status === 413 || OVERFLOW_CODES.test(codes) || OVERFLOW_WORDS.test(words),
    what: "says that the conversation is too long for the model",
    advice: () => "Start a new session, or choose a model with a larger context window.",
  },
  {
    kind: "transient",
    fits: ({ status, codes }) => status === 429 || /rate_limit/.test(codes),
    what: "is limiting the rate of requests",
    advice: () => "Try again later, or choose another model with --model.",
  },
  {
    kind: "transient",
    fits: ({ codes }) => /tool_use_failed|output_parse_failed/.test(codes),
    what: "could not read the model's own tool call",
    advice: () => "Try again, or choose a stronger model with --model.",
  },
  {
    kind: "fatal",
    fits: ({ status }) => status === 403,
    what: "denied access",
    advice: ({ model }) => `Check that the key's account may use ${model}.`,
  },
  {
    kind: "fatal",
    fits: ({ status, codes, words }) =>
      status === 404 || /model_not_found|model_decommissioned/.test(codes) || /not a valid model/i.test(words),
    what: "does not know this model or address",
    advice: ({ model, provider }) => `Check the model id "${model}", and base_url under [providers.${provider.id}].`,
  },
  {
    kind: "fatal",
    fits: ({ status = 0 }) => status >= 300 && status < 400,
    what: "redirected the request, which bmo does not follow",
    advice: ({ provider }) => `Set base_url under [providers.${provider.id}] to the final address.`,
  },
  {
    kind: "transient",
    fits: ({ status, codes }) =>
      status === undefined ? !/invalid_request/.test(codes) : status >= 500 || status === 408 || status === 409,
    what: "failed to answer",
    advice: () => "Try again later, or choose another provider with --model.",
  },
];

const REJECTED: Omit<Diagnosis, "fits"> = {
  kind: "fatal",
  what: "rejected the request",
  advice: ({ provider }) =>
    `Check the settings under [providers.${provider.id}], or try a new session or another model.`,
};

export function placeOf(provider: Provider): string {
  return `${provider.id} (${new URL(provider.baseUrl).host})`;
}

/** Explains what an SDK threw. Their errors agree in `status`, `headers` and `error`, the parsed body. */
export function diagnose(error: unknown, target: Target): ProviderProblem {
  if (error instanceof ProviderProblem) return error;
  const { status, headers, error: body } = error as { status?: number; headers?: Headers; error?: unknown };
  const report = reportOf(status, body ?? messageOf(error).replace(/^\d{3} (status code \(no body\))?/, ""));
  const { kind, what, advice } = DIAGNOSES.find(({ fits }) => fits(report)) ?? REJECTED;
  const evidence = [report.status && `HTTP ${report.status}`, quoted(report.words, target.provider)].filter(Boolean);
  const rejected = REJECTION_STATUSES.includes(status ?? 0) || REJECTION_WORDS.test(report.words);
  return new ProviderProblem(kind, [`${placeOf(target.provider)} ${what}`, ...evidence].join(": "), advice(target), {
    retryAfterMs: retryAfterMs(headers, report.words),
    rejection: rejected ? report.words : undefined,
  });
}

/** Explains why `fetch` got no response. */
export function unreachable(error: unknown, provider: Provider): ProviderProblem {
  const place = placeOf(provider);
  const code = codeOf(error) ?? "";
  const words = quoted(messageOf(error), provider);
  if (/CERT|UNABLE_TO_VERIFY/.test(code)) {
    const advice = "If a private authority signed it, set NODE_EXTRA_CA_CERTS to that authority's PEM file.";
    return new ProviderProblem("fatal", `${place} has a certificate that is not trusted (${code})`, advice);
  }
  const address = `base_url under [providers.${provider.id}]`;
  if (/refused/i.test(code)) {
    return new ProviderProblem("fatal", `${place} refused the connection`, `Start the server, or check ${address}.`);
  }
  return new ProviderProblem("transient", `${place} cannot be reached: ${words}`, `Check the network, and ${address}.`);
}

function reportOf(status: number | undefined, body: unknown): Report {
  const inner = isObject(body) && body.error ? body.error : body;
  const detail: JsonObject = isObject(inner) ? inner : { message: String(inner) };
  const words = typeof detail.message === "string" ? detail.message : JSON.stringify(detail);
  // OpenRouter passes on the words of the provider behind it.
  const upstream = isObject(detail.metadata) && typeof detail.metadata.raw === "string" ? detail.metadata.raw : "";
  const statusInStream = typeof detail.code === "number" && detail.code >= 400 && detail.code < 600;
  return {
    status: status ?? (statusInStream ? Number(detail.code) : undefined),
    codes: [detail.type, detail.code, isObject(detail.details) ? detail.details.error_code : ""].join(" "),
    words: `${words} ${upstream}`.trim(),
  };
}

function retryAfterMs(headers: Headers | undefined, words: string): number | undefined {
  const after = headers?.get("retry-after") || undefined;
  const readings = [
    Number(headers?.get("retry-after-ms") || undefined),
    Number(after) * 1000,
    Date.parse(after ?? "") - Date.now(),
    Number(/try again in ([\d.]+)s\b/i.exec(words)?.[1]) * 1000,
  ];
  const delay = readings.find((reading) => !Number.isNaN(reading));
  return delay === undefined ? undefined : Math.max(0, Math.ceil(delay));
}

/** A server's words as one short line, without credentials or anything that a terminal would obey. */
function quoted(words: string, provider: Provider): string {
  const secrets = [provider.key?.value ?? "", ...headerSecrets(provider.settings)].filter((key) => key.length > 3);
  const masked = secrets.reduce((line, secret) => line.replaceAll(secret, "[key]"), Bun.stripANSI(words));
  const line = masked.replace(/[\p{Cc}\p{Cf}\s]+/gu, " ").trim();
  return line.length > LONGEST_QUOTE ? `${line.slice(0, LONGEST_QUOTE).toWellFormed()}…` : line.replace(/\.$/, "");
}
