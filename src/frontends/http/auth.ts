// The server's tokens, and the guard that checks each request's host, origin and token.
import { timingSafeEqual } from "node:crypto";
import { isIP } from "node:net";
import { hostname as machineName } from "node:os";
import { CARD_PATH, RPC_PATH } from "../../core/a2a.ts";
import { UsageProblem } from "../../core/errors.ts";
import { sha256 } from "../../core/hash.ts";
import type { ServerLaunch } from "../terminal/launch.ts";
import { HttpProblem } from "./server.ts";

export const TOKEN_VARIABLE = "BMO_AUTH_TOKEN";
export const OPERATOR_VARIABLE = "BMO_OPERATOR_TOKEN";

export interface AuthToken {
  name: string;
  value: string;
  /** A generated token is printed under this label. One that the user gave has none. */
  label?: string;
}

/** A URL's parser would also take a user, a path or a query. */
const HOST_AND_PORT = /^(\[[\da-f:.]+\]|[\w.-]+)(:\d+)?$/i;

/** A guard throws unless the request may be served. Nothing else looks at a request before it. */
export type RequestGuard = (request: Request) => void;

/** Reads or makes the server's token, and the operator's, which opens the API when A2A callers have the first. */
export function resolveTokens({ token, options: { env } }: ServerLaunch): { main: AuthToken; operator: AuthToken } {
  const main = resolveToken(TOKEN_VARIABLE, "Token", token?.trim() ?? (env[TOKEN_VARIABLE]?.trim() || undefined));
  const operator = resolveToken(OPERATOR_VARIABLE, "Operator token", env[OPERATOR_VARIABLE]?.trim() || undefined);
  if (main.value !== operator.value) return { main, operator };
  throw new UsageProblem(
    `${OPERATOR_VARIABLE} must differ from the callers' token, or they could approve their tasks.`,
  );
}

function resolveToken(name: string, label: string, given: string | undefined): AuthToken {
  if (given === undefined) return { name, label, value: crypto.getRandomValues(new Uint8Array(24)).toHex() };
  if (/^[!-~]+$/.test(given)) return { name, value: given };
  throw new UsageProblem("The token must be printable ASCII without spaces. Give none, and bmo makes one.");
}

/**
 * `hostname` is the one that the server listens on. The token for A2A opens nothing else, since the API would let a
 * caller approve its own task, or start a run that it can approve. The agent card needs no token.
 */
export function createGuard(hostname: string, tokens: { api: string; a2a?: string }): RequestGuard {
  const names = ["localhost", hostname, machineName().toLowerCase()];

  return ({ headers, method, url }) => {
    const host = headers.get("host") ?? "";
    const site = HOST_AND_PORT.test(host) && URL.parse(`http://${host}`);
    // A page can point its own name at this machine, but cannot make a bare address its own.
    if (!site || !(names.includes(site.hostname) || isIP(site.hostname.replace(/^\[|\]$/g, "")))) {
      throw new HttpProblem(403, "The Host header does not name this server. Use its address, or the name in --addr.");
    }
    const origin = headers.get("origin");
    if (origin !== null && origin !== site.origin) {
      throw new HttpProblem(403, "Pages from other origins may not call this server. Call it from a program.");
    }
    const path = tokens.a2a === undefined ? undefined : URL.parse(url)?.pathname;
    if (method === "GET" && path === CARD_PATH) return;
    const [, given = ""] = /^Bearer +(\S+)$/i.exec(headers.get("authorization") ?? "") ?? [];
    const is = (token?: string): boolean => token !== undefined && timingSafeEqual(hashToken(given), hashToken(token));
    if (is(path === RPC_PATH ? tokens.a2a : tokens.api)) return;
    if (is(tokens.a2a)) {
      throw new HttpProblem(403, `This token is for A2A alone. The API takes the operator's, ${OPERATOR_VARIABLE}.`);
    }
    if (is(tokens.api)) throw new HttpProblem(403, "The operator's token sends no A2A tasks. Use the callers' token.");
    const advice = "The token is missing or wrong. Send the server's own as `Authorization: Bearer TOKEN`.";
    throw new HttpProblem(401, advice, { "www-authenticate": "Bearer" });
  };
}

/** Digests have one length, so comparing them does not even tell the token's. */
function hashToken(token: string): Buffer {
  return Buffer.from(sha256(token));
}
