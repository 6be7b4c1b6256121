/** The ways in which an endpoint departs from the plain form of its wire API. */
export type Quirk =
  | "alternating-roles"
  | "cache-breakpoints"
  | "claude-cache-control"
  | "nested-effort"
  | "no-block-binding"
  | "no-cache-control"
  | "no-cache-key"
  | "no-call-ids"
  | "no-effort"
  | "no-images"
  | "no-output-limit"
  | "no-reasoning-replay"
  | "no-stream-options"
  | "no-thinking"
  | "reasoning-required";

export interface Workaround {
  quirk: Quirk;
  /** The words by which a rejection shows the quirk. */
  pattern: RegExp;
  /** Completes "asking again …". */
  change: string;
}

/** What bmo can give up when a server rejects a request. The first that fits is tried first. */
export const WORKAROUNDS: readonly Workaround[] = [
  {
    quirk: "reasoning-required",
    pattern: /missing\W+reasoning_content|reasoning_content.{0,60}(must be passed|is missing|is required)/i,
    change: "with a reasoning field on every turn",
  },
  {
    quirk: "no-effort",
    pattern: /effort|output_config|support thinking|thinking.?(level|budget)/i,
    change: "without an effort level",
  },
  {
    quirk: "no-reasoning-replay",
    pattern: /reasoning_content|reasoning_details|[`'".]reasoning\b|signature|thinking\W+blocks?\b|encrypted.content/i,
    change: "without earlier reasoning",
  },
  {
    quirk: "no-block-binding",
    pattern: /block_binding|anthropic.beta|beta flag/i,
    change: "without thinking controls",
  },
  {
    quirk: "no-thinking",
    pattern: /adaptive|\bthinking|reasoning.summar|encrypted.content/i,
    change: "without thinking",
  },
  { quirk: "no-cache-control", pattern: /cache_control/i, change: "without prompt caching" },
  { quirk: "no-cache-key", pattern: /prompt_cache_key/i, change: "without a cache key" },
  { quirk: "no-call-ids", pattern: /unknown name \W*id\b/i, change: "without call ids" },
  { quirk: "no-stream-options", pattern: /stream_options|include_usage/i, change: "without asking for usage" },
  {
    quirk: "no-output-limit",
    pattern: /max_?(completion_|output_?)?tokens|in the (completion|output)|output tokens|request too large.*\(TPM\)/i,
    change: "without an output limit",
  },
  {
    quirk: "no-images",
    pattern:
      /multi-?modal|\bvision\b|support images?( input)?\b(?! (format|type))|(images?|image.(input|url)s?) (is|are) (not|only) supported|variant \W?image/i,
    change: "without images",
  },
  { quirk: "alternating-roles", pattern: /must alternate|successive user/i, change: "with user messages joined" },
];
