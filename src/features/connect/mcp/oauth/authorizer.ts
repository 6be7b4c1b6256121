// Gets and renews OAuth tokens for a remote server, and puts them on its requests.
import {
  auth,
  extractWWWAuthenticateParams,
  type OAuthClientProvider,
  refreshAuthorization,
} from "@modelcontextprotocol/sdk/client/auth.js";
import { createPrivateKeyJwtAuth } from "@modelcontextprotocol/sdk/client/auth-extensions.js";
import { OAuthError } from "@modelcontextprotocol/sdk/server/auth/errors.js";
import { getErrorMessage, Problem } from "../../../../core/errors.ts";
import { shorten } from "../../../../core/format.ts";
import { isLoopback } from "../../../../core/network.ts";
import { type Fetch, LoginNeeded, type McpEndpoint, mcpFetch } from "../transport/connection.ts";
import type { Credentials } from "./vault.ts";

const REQUEST_MILLISECONDS = 20_000;
/** With these error codes, the issuer says that only a new login will do. */
const FINAL_REFUSALS = ["invalid_grant", "invalid_client", "unauthorized_client"];

export interface Challenge {
  resourceMetadataUrl?: URL;
  scope?: string;
}

/** The browser is the user's part in a login. */
export interface Browser {
  redirectUrl: string;
  state: string;
  /** Sends the user to the URL, and returns the authorization code. */
  visit(url: URL): Promise<string>;
}

/** Puts the stored token on requests, and renews it when it is refused. It never involves the user. */
export class Authorizer {
  /** This is what the server asked for when it last refused a request. */
  challenge: Challenge | undefined;
  renewal: Promise<unknown> = Promise.resolve();
  readonly #endpoint: McpEndpoint;
  readonly #isAnonymous: boolean;

  /** An anonymous authorizer sends no token, in order to learn the challenge. */
  constructor(endpoint: McpEndpoint, isAnonymous = false) {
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

  /** Returns undefined if the token is refused. */
  async #send(url: string | URL, init: RequestInit, token: string | undefined): Promise<Response | undefined> {
    const headers = new Headers(init.headers);
    if (token) headers.set("authorization", `Bearer ${token}`);
    const response = await mcpFetch(url, { ...init, headers });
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
      const isRenewed = stored.tokens && stored.tokens.access_token !== refused;
      return isRenewed ? stored : renewCredentials(this.#endpoint, stored, this.challenge ?? {});
    }, signal);
    this.renewal = renewal;
    return (await renewal).tokens?.access_token;
  }

  #loginNeeded(why: string): LoginNeeded {
    return new LoginNeeded(`${why}: run \`bmo mcp login ${this.#endpoint.id}\`.`);
  }
}

function joinScopes(...scopes: (string | undefined)[]): string | undefined {
  return [...new Set(scopes.flatMap((scope) => scope?.split(" ") ?? []))].join(" ") || undefined;
}

/** Returns credentials with a fresh token if that can be had without the user, and otherwise with none. */
async function renewCredentials(
  endpoint: McpEndpoint,
  stored: Credentials,
  challenge: Challenge,
): Promise<Credentials> {
  if (endpoint.settings.oauth.grant === "client_credentials") return obtainCredentials(endpoint, stored, challenge);
  const { tokens, client, discovery } = stored;
  if (!tokens) return stored;
  if (!tokens.refresh_token || !client || !discovery) return { ...stored, tokens: undefined };
  try {
    const fresh = await refreshAuthorization(discovery.authorizationServerUrl, {
      metadata: discovery.authorizationServerMetadata,
      clientInformation: client,
      refreshToken: tokens.refresh_token,
      resource: discovery.resourceMetadata?.resource,
      addClientAuthentication: createSigner(endpoint),
      fetchFn: issuerFetch,
    });
    return { ...stored, tokens: fresh };
  } catch (error) {
    if (error instanceof OAuthError && FINAL_REFUSALS.includes(error.errorCode))
      return { ...stored, tokens: undefined };
    throw toProblem("Its token could not be renewed", error, endpoint);
  }
}

/** Gets new credentials: the user's if a browser is given, and otherwise the client's own. */
export async function obtainCredentials(
  endpoint: McpEndpoint,
  stored: Credentials,
  challenge: Challenge,
  browser?: Browser,
): Promise<Credentials> {
  const { url = "", oauth } = endpoint.settings;
  const { client_id, client_secret } = oauth;
  const wanted = joinScopes(oauth.scope, challenge.scope, stored.scope);
  const made: Credentials = { client: client_id ? { client_id, client_secret } : undefined };
  let verifier = "";
  let authorizationCode: string | undefined;

  const provider: OAuthClientProvider = {
    redirectUrl: browser?.redirectUrl,
    clientMetadataUrl: oauth.client_metadata_url,
    clientMetadata: {
      client_name: "bmo",
      redirect_uris: browser ? [browser.redirectUrl] : [],
      grant_types: browser ? ["authorization_code", "refresh_token"] : ["client_credentials"],
      response_types: ["code"],
      token_endpoint_auth_method: "none",
    },
    state: () => browser?.state ?? "",
    clientInformation: () => made.client,
    saveClientInformation: (client) => void Object.assign(made, { client }),
    tokens: () => undefined,
    saveTokens: (tokens) => void Object.assign(made, { tokens, scope: joinScopes(made.scope, wanted, tokens.scope) }),
    discoveryState: () => made.discovery,
    saveDiscoveryState: (discovery) => void Object.assign(made, { discovery }),
    codeVerifier: () => verifier,
    saveCodeVerifier(value) {
      verifier = value;
    },
    async redirectToAuthorization(address) {
      requireHttps(address);
      made.scope = address.searchParams.get("scope") ?? undefined;
      const canLast = made.discovery?.authorizationServerMetadata?.scopes_supported?.includes("offline_access");
      if (made.scope && canLast) address.searchParams.set("scope", joinScopes(made.scope, "offline_access") ?? "");
      authorizationCode = await browser?.visit(address);
    },
    addClientAuthentication: createSigner(endpoint),
    prepareTokenRequest: browser
      ? undefined
      : () => new URLSearchParams({ grant_type: "client_credentials", ...(wanted && { scope: wanted }) }),
  };

  const options = { ...challenge, serverUrl: url, scope: wanted, fetchFn: issuerFetch };
  try {
    if ((await auth(provider, options)) === "REDIRECT") await auth(provider, { ...options, authorizationCode });
    return made;
  } catch (error) {
    throw toProblem("Signing in failed", error, endpoint);
  }
}

function createSigner({ settings }: McpEndpoint): OAuthClientProvider["addClientAuthentication"] {
  const { client_id = "", private_key, signing_algorithm = "RS256" } = settings.oauth;
  if (!private_key) return undefined;
  return createPrivateKeyJwtAuth({
    issuer: client_id,
    subject: client_id,
    privateKey: private_key,
    alg: signing_algorithm,
  });
}

/** None of the server's own `headers` go to its issuer. */
async function issuerFetch(url: string | URL, init: RequestInit = {}): Promise<Response> {
  if (init.method === "POST") requireHttps(new URL(url));
  return mcpFetch(url, { ...init, signal: AbortSignal.timeout(REQUEST_MILLISECONDS) });
}

function requireHttps(url: URL): void {
  if (url.protocol === "https:" || (url.protocol === "http:" && isLoopback(url.hostname))) return;
  throw new Problem(`its issuer's address, ${url.protocol}//${url.host}, is not https`);
}

function toProblem(what: string, error: unknown, { id, mask }: McpEndpoint): Problem {
  const cause = getErrorMessage(error) || (error instanceof OAuthError ? error.errorCode : "no reason was given");
  const words = shorten(mask.text(cause), 500).replace(/\.$/, "");
  return new Problem(`${what}: ${words}. Try again, or check [mcp.${id}.oauth] in the config.`);
}
