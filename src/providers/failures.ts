import { AUTHORITY_ADVICE, isUntrustedCertificate } from "../core/certificate.ts";
import { codeOf, messageOf } from "../core/errors.ts";
import { shorten } from "../core/words.ts";
import { describeKeyPlaces } from "./credentials.ts";
import { isObject, type JsonObject } from "./json.ts";
import { type FailureKind, ProviderProblem } from "./problem.ts";
import type { Provider } from "./provider.ts";
import { parseOverflowSizes } from "./sizes.ts";
import type { ModelTarget } from "./target.ts";

type FailedTarget = Pick<ModelTarget, "provider" | "model">;

/** An error as a server reported it, in an HTTP response or inside a stream. */
interface ErrorReport {
  status?: number;
  /** Its types and codes, which are more reliable than its words. */
  codes: string;
  message: string;
  /** The error's own fields, as JSON. */
  fields: string;
}

interface Diagnosis {
  kind: FailureKind;
  matches(report: ErrorReport): boolean;
  what: string;
  advice(target: FailedTarget): string;
}

const QUOTA_CODES =
  /insufficient_quota|billing_error|credit_balance_exhausted|(spend|usage)_limit_(reached|exceeded)|PerDay/;
const KEY_CODES =
  /authentication_error|invalid_api_key|API_KEY_INVALID|UnrecognizedClient|ExpiredToken|InvalidSignature/;
const OVERFLOW_CODES = /context_length_exceeded|exceed_context_size|request_too_large/;
const OVERFLOW_WORDS = [
  /(prompt|input) is too long|input token count.*exceeds|reduce the length/i,
  /maximum (context|prompt|model) length|(exceed|greater than).{0,40}context/i,
  /context (size|length|window).{0,20}exceeded|context.{0,10}overflows/i,
  /request too large|payload size exceeds/i,
];
const REJECTION_STATUSES = [400, 402, 413, 422];
/** What a model cannot take is a 500 from llama.cpp, and a 404 from OpenRouter. */
const REJECTION_WORDS = /not supported|must alternate|support image/i;
/** As Ollama, OpenRouter, llama.cpp and vLLM say it. */
const NO_TOOLS_WORDS = /does not support tools|support tool use|requires --(jinja|enable-auto-tool-choice)/i;
const PROXY_LOGIN = {
  what: "is behind a proxy that wants a login",
  advice: "Put it in the proxy variable, as in HTTPS_PROXY=http://USER:PASSWORD@HOST:PORT.",
};
const MAX_QUOTE_LENGTH = 400;

/** The first that fits wins. */
const DIAGNOSES: Diagnosis[] = [
  {
    kind: "quota",
    matches: ({ status, codes, message: words }) =>
      status === 402 || QUOTA_CODES.test(codes) || /credit balance is too low|\blimit: 0\b/i.test(words),
    what: "says that the account's quota or credit is used up",
    advice: () => "Add credit or raise the limit there, or choose another provider with --model.",
  },
  {
    kind: "fatal",
    matches: ({ status, codes }) => status === 401 || KEY_CODES.test(codes),
    what: "wants a valid API key",
    advice: ({ provider: { id, vendor, credentialSource: credential } }) =>
      credential ? `Check ${credential}.` : `Set ${describeKeyPlaces(id, vendor)}.`,
  },
  {
    kind: "overflow",
    matches: ({ status, codes, message: words }) =>
      status === 413 || OVERFLOW_CODES.test(codes) || OVERFLOW_WORDS.some((sign) => sign.test(words)),
    what: "says that the conversation is too long for the model",
    advice: () => "Start a new session, or choose a model with a larger context window.",
  },
  {
    kind: "transient",
    matches: ({ status, codes }) => status === 429 || /rate_limit|slow_down|too_many_requests|throttling/i.test(codes),
    what: "is limiting the rate of requests",
    advice: () => "Try again later, or choose another model with --model.",
  },
  {
    kind: "transient",
    matches: ({ codes }) => /tool_use_failed|output_parse_failed/.test(codes),
    what: "could not read the model's own tool call",
    advice: () => "Try again, or choose a stronger model with --model.",
  },
  {
    kind: "fatal",
    matches: ({ message: words }) => NO_TOOLS_WORDS.test(words),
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
    matches: ({ status, codes, message: words }) =>
      status === 404 || /model_not_found|model_decommissioned/.test(codes) || /not a valid model/i.test(words),
    what: "does not know this model or address",
    advice: ({ model, provider }) => `Check the model id "${model}", and base_url under [providers.${provider.id}].`,
  },
  {
    kind: "fatal",
    matches: ({ status = 0 }) => status >= 300 && status < 400,
    what: "redirected the request, which bmo does not follow",
    advice: ({ provider }) => `Set base_url under [providers.${provider.id}] to the final address.`,
  },
  {
    kind: "transient",
    matches: ({ status, codes }) =>
      status === undefined ? !/invalid_|validation/i.test(codes) : status >= 500 || status === 408 || status === 409,
    what: "failed to answer",
    advice: () => "Try again later, or choose another provider with --model.",
  },
];

const REJECTED: Omit<Diagnosis, "matches"> = {
  kind: "fatal",
  what: "rejected the request",
  advice: ({ provider }) =>
    `Check the settings under [providers.${provider.id}], or try a new session or another model.`,
};

export function describeProvider(provider: Provider): string {
  return `${provider.id} (${new URL(provider.baseUrl).host})`;
}

/** Explains a refused request or what an SDK threw. They agree in `status`, `headers` and `error`, the parsed body. */
export function diagnoseFailure(error: unknown, target: FailedTarget): ProviderProblem {
  if (error instanceof ProviderProblem) return error;
  const { status, headers, error: body } = error as { status?: number; headers?: Headers; error?: unknown };
  const report = parseErrorReport(status, body ?? messageOf(error), headers);
  const { kind, what, advice } = DIAGNOSES.find(({ matches: fits }) => fits(report)) ?? REJECTED;
  const evidence = [
    report.status && `HTTP ${report.status}`,
    sanitizeServerText(report.message, target.provider),
  ].filter(Boolean);
  const rejected = REJECTION_STATUSES.includes(status ?? 0) || REJECTION_WORDS.test(report.message);
  return new ProviderProblem(
    kind,
    [`${describeProvider(target.provider)} ${what}`, ...evidence].join(": "),
    advice(target),
    {
      retryAfterMs: readRetryAfterMs(headers, report),
      rejection: rejected ? report.message : undefined,
      ...(kind === "overflow" && parseOverflowSizes(report.fields)),
    },
  );
}

/** Explains why `fetch` got no response. */
export function diagnoseUnreachable(error: unknown, provider: Provider): ProviderProblem {
  const place = describeProvider(provider);
  const code = codeOf(error) ?? "";
  const words = sanitizeServerText(messageOf(error), provider);
  if (isUntrustedCertificate(error)) {
    return new ProviderProblem("fatal", `${place} has a certificate that is not trusted (${code})`, AUTHORITY_ADVICE);
  }
  if (/tunnel: 407/.test(words))
    return new ProviderProblem("fatal", `${place} ${PROXY_LOGIN.what}`, PROXY_LOGIN.advice);
  const address = `base_url under [providers.${provider.id}]`;
  if (/refused/i.test(code)) {
    const advice = `Start the server, or check ${address} and any proxy variables.`;
    return new ProviderProblem("fatal", `${place} refused the connection`, advice, { isDown: true });
  }
  return new ProviderProblem("transient", `${place} cannot be reached: ${words}`, `Check the network, and ${address}.`);
}

function parseErrorReport(status: number | undefined, body: unknown, headers: Headers | undefined): ErrorReport {
  const inner = isObject(body) && body.error ? body.error : body;
  const detail: JsonObject = isObject(inner) ? inner : { message: String(inner) };
  const words = typeof detail.message === "string" ? detail.message : JSON.stringify(detail);
  // OpenRouter passes on the words of the provider behind it.
  const upstream = isObject(detail.metadata) && typeof detail.metadata.raw === "string" ? detail.metadata.raw : "";
  const statusInStream = typeof detail.code === "number" && detail.code >= 400 && detail.code < 600;
  // Anthropic's and Google's finer codes are among the details.
  const finer = JSON.stringify(detail.details ?? "").match(/"(error_code|reason|quotaId)":"[^"]*"/g) ?? [];
  return {
    status: status ?? (statusInStream ? Number(detail.code) : undefined),
    codes: [detail.type, detail.code, headers?.get("x-amzn-errortype"), ...finer].join(" "),
    fields: JSON.stringify(detail),
    message: `${words} ${upstream}`.trim(),
  };
}

function readRetryAfterMs(headers: Headers | undefined, { message: words, fields }: ErrorReport): number | undefined {
  const after = headers?.get("retry-after") || undefined;
  const readings = [
    Number(headers?.get("retry-after-ms") || undefined),
    Number(after) * 1000,
    Date.parse(after ?? "") - Date.now(),
    Number(/"retryDelay":"([\d.]+)s"/.exec(fields)?.[1]) * 1000,
    parseDelayMs(words),
  ];
  const delay = readings.find((reading) => !Number.isNaN(reading));
  return delay === undefined ? undefined : Math.max(0, Math.ceil(delay));
}

const UNIT_MS: Record<string, number> = { h: 3_600_000, m: 60_000, s: 1000, ms: 1 };

/** Reads "try again in 7m12.5s". */
function parseDelayMs(words: string): number {
  const spoken = /try again in ((?:[\d.]{1,12}(?:ms|[hms]))+)\b/.exec(words)?.[1];
  if (!spoken) return Number.NaN;
  const terms = [...spoken.matchAll(/([\d.]+)(ms|[hms])/g)];
  return terms.reduce((sum, [, amount, unit = ""]) => sum + Number(amount) * (UNIT_MS[unit] ?? 0), 0);
}

/** A server's words as one short line, without credentials or anything that a terminal would obey. */
export function sanitizeServerText(words: string, provider: Provider): string {
  const secrets = provider.secrets().filter((key) => key.length > 3);
  const masked = secrets.reduce((line, secret) => line.replaceAll(secret, "[key]"), Bun.stripANSI(words));
  return shorten(masked.replace(/[\p{Cc}\p{Cf}\s]+/gu, " ").trim(), MAX_QUOTE_LENGTH).replace(/\.$/, "");
}
