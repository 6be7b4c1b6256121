import { timingSafeEqual } from "node:crypto";
import { isIP } from "node:net";
import { hostname as machineName } from "node:os";
import { CARD_PATH, RPC_PATH } from "../../core/a2a.ts";
import { sha256 } from "../../core/hash.ts";
import { HttpProblem } from "./problems.ts";
import { OPERATOR_VARIABLE } from "./tokens.ts";

/** A URL's parser would also take a user, a path or a query. */
const HOST_AND_PORT = /^(\[[\da-f:.]+\]|[\w.-]+)(:\d+)?$/i;

/** Throws unless the request may be served. Nothing else looks at a request before it. */
export type Guard = (request: Request) => void;

/**
 * `hostname` is the one that the server listens on. A peer has a token for A2A, which opens nothing else, since the
 * API would let a caller approve its own task, or start a run that it can approve. A peer's card needs no token.
 */
export function guardOf(hostname: string, tokens: { api: string; a2a?: string }): Guard {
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
    const is = (token?: string): boolean => token !== undefined && timingSafeEqual(digestOf(given), digestOf(token));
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
function digestOf(token: string): Buffer {
  return Buffer.from(sha256(token));
}
