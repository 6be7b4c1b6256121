import type { ProviderProblem } from "./problem.ts";

type OverflowSizes = Pick<ProviderProblem, "limitTokens" | "promptTokens" | "requestedTokens" | "isPerMinute">;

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

/** The figures in a server's complaint about size. Each server words them its own way. */
export function parseOverflowSizes(complaint: string): OverflowSizes {
  const first = (patterns: RegExp[]): number | undefined =>
    patterns.map((pattern) => Number(pattern.exec(complaint)?.[1])).find((figure) => figure > 0);
  const requestedTokens = first(REQUESTED_PATTERNS);
  const reserved = first([/\b(\d+) in the output/]);
  return {
    limitTokens: first(LIMIT_PATTERNS),
    promptTokens: first(PROMPT_PATTERNS) ?? (requestedTokens && reserved && requestedTokens - reserved),
    requestedTokens,
    isPerMinute: complaint.includes("(TPM)"),
  };
}
