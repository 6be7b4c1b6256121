import { StorageProblem } from "../../api/index.ts";
import { Conflict, getErrorMessage, NotFound, Problem, Refusal, UsageProblem } from "../../core/errors.ts";

export const CODES = {
  400: "bad_request",
  401: "unauthorized",
  403: "forbidden",
  404: "not_found",
  405: "method_not_allowed",
  409: "conflict",
  413: "too_large",
  415: "unsupported_media_type",
  422: "failed",
  500: "internal",
  503: "shutting_down",
} as const;
type Status = keyof typeof CODES;

/** A fault that only HTTP has. */
export class HttpProblem extends Problem {
  readonly status: Status;
  readonly headers: Record<string, string>;

  constructor(status: Status, message: string, headers: Record<string, string> = {}) {
    super(message);
    this.status = status;
    this.headers = headers;
  }
}

/** The narrower kinds come first. */
const KINDS: [new (...parts: never[]) => Problem, Status][] = [
  [NotFound, 404],
  [UsageProblem, 400],
  [Refusal, 403],
  [Conflict, 409],
  [StorageProblem, 500],
  [Problem, 422],
];

export function errorResponse(error: unknown, mask: (text: string) => string): Response {
  const { status = 500, headers } =
    error instanceof HttpProblem
      ? error
      : { status: KINDS.find(([kind]) => error instanceof kind)?.[1], headers: undefined };
  return Response.json({ error: { code: CODES[status], message: mask(getErrorMessage(error)) } }, { status, headers });
}
