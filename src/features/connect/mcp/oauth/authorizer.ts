import { extractWWWAuthenticateParams } from "@modelcontextprotocol/sdk/client/auth.js";
import { type Fetch, webFetch } from "../link/http.ts";
import { type Endpoint, LoginNeeded } from "../link/link.ts";
import { type Challenge, joinScopes, renew } from "./grants.ts";

/** Puts the stored token on requests, and renews it when it is refused. It never involves the user. */
export class Authorizer {
  /** What the server said when it last refused. */
  challenge: Challenge | undefined;
  renewal: Promise<unknown> = Promise.resolve();
  readonly #endpoint: Endpoint;
  readonly #isAnonymous: boolean;

  /** An anonymous one sends no token, in order to learn the challenge. */
  constructor(endpoint: Endpoint, isAnonymous = false) {
    this.#endpoint = endpoint;
    this.#isAnonymous = isAnonymous;
  }

  readonly fetch: Fetch = async (url, init = {}) => {
    const token = this.#isAnonymous ? undefined : this.#endpoint.vault.read().tokens?.access_token;
    const first = await this.#send(url, init, token);
    if (first) return first;
    const renewed = this.#isAnonymous ? undefined : await this.#renew(token, init.signal ?? undefined);
    const second = renewed && (await this.#send(url, init, renewed));
    if (second) return second;
    throw this.#loginNeeded("It needs you to sign in");
  };

  /** Undefined if the token is refused. */
  async #send(url: string | URL, init: RequestInit, token: string | undefined): Promise<Response | undefined> {
    const headers = new Headers(init.headers);
    if (token) headers.set("authorization", `Bearer ${token}`);
    const response = await webFetch(url, { ...init, headers });
    const { error, ...challenge } = extractWWWAuthenticateParams(response);
    const lacksScope = response.status === 403 && error === "insufficient_scope";
    if (response.status !== 401 && !lacksScope) return response;

    await response.body?.cancel();
    this.challenge = challenge;
    if (!lacksScope) return undefined;
    const { vault, settings } = this.#endpoint;
    await vault.update(async (stored) => ({ ...stored, scope: joinScopes(stored.scope, challenge.scope) }));
    if (settings.oauth.grant === "client_credentials") return undefined;
    throw this.#loginNeeded(`It needs more permission (${challenge.scope ?? "it does not say which"})`);
  }

  async #renew(refused: string | undefined, signal: AbortSignal | undefined): Promise<string | undefined> {
    const renewal = this.#endpoint.vault.update(async (stored) => {
      // Another request or process may have renewed it while this one waited for the lock.
      const isNews = stored.tokens && stored.tokens.access_token !== refused;
      return isNews ? stored : renew(this.#endpoint, stored, this.challenge ?? {});
    }, signal);
    this.renewal = renewal;
    return (await renewal).tokens?.access_token;
  }

  #loginNeeded(why: string): LoginNeeded {
    return new LoginNeeded(`${why}: run \`bmo mcp login ${this.#endpoint.id}\`.`);
  }
}
