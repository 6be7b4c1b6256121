import { auth, type OAuthClientProvider, refreshAuthorization } from "@modelcontextprotocol/sdk/client/auth.js";
import { createPrivateKeyJwtAuth } from "@modelcontextprotocol/sdk/client/auth-extensions.js";
import { OAuthError } from "@modelcontextprotocol/sdk/server/auth/errors.js";
import { getErrorMessage, Problem } from "../../../../core/errors.ts";
import { shorten } from "../../../../core/format.ts";
import { isLoopback } from "../../../../core/network.ts";
import { webFetch } from "../link/http.ts";
import type { Endpoint } from "../link/link.ts";
import type { Credentials } from "./vault.ts";

const REQUEST_MILLISECONDS = 20_000;
/** The issuer's ways of saying that only a new login will do. */
const FINAL_REFUSALS = ["invalid_grant", "invalid_client", "unauthorized_client"];

export interface Challenge {
  resourceMetadataUrl?: URL;
  scope?: string;
}

/** The user's part in a login. */
export interface Browser {
  redirectUrl: string;
  state: string;
  /** Gives the authorization code. */
  visit(url: URL): Promise<string>;
}

export function joinScopes(...scopes: (string | undefined)[]): string | undefined {
  return [...new Set(scopes.flatMap((scope) => scope?.split(" ") ?? []))].join(" ") || undefined;
}

/** Credentials with a fresh token if that can be had without the user, and otherwise with none. */
export async function renew(endpoint: Endpoint, stored: Credentials, challenge: Challenge): Promise<Credentials> {
  if (endpoint.settings.oauth.grant === "client_credentials") return obtain(endpoint, stored, challenge);
  const { tokens, client, discovery } = stored;
  if (!tokens) return stored;
  if (!tokens.refresh_token || !client || !discovery) return { ...stored, tokens: undefined };
  try {
    const fresh = await refreshAuthorization(discovery.authorizationServerUrl, {
      metadata: discovery.authorizationServerMetadata,
      clientInformation: client,
      refreshToken: tokens.refresh_token,
      resource: discovery.resourceMetadata?.resource,
      addClientAuthentication: signerOf(endpoint),
      fetchFn: issuerFetch,
    });
    return { ...stored, tokens: fresh };
  } catch (error) {
    if (error instanceof OAuthError && FINAL_REFUSALS.includes(error.errorCode))
      return { ...stored, tokens: undefined };
    throw failure("Its token could not be renewed", error, endpoint);
  }
}

/** New credentials: the user's, through a browser, or without one the client's own. */
export async function obtain(
  endpoint: Endpoint,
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
      requireSafe(address);
      made.scope = address.searchParams.get("scope") ?? undefined;
      const canLast = made.discovery?.authorizationServerMetadata?.scopes_supported?.includes("offline_access");
      if (made.scope && canLast) address.searchParams.set("scope", joinScopes(made.scope, "offline_access") ?? "");
      authorizationCode = await browser?.visit(address);
    },
    addClientAuthentication: signerOf(endpoint),
    prepareTokenRequest: browser
      ? undefined
      : () => new URLSearchParams({ grant_type: "client_credentials", ...(wanted && { scope: wanted }) }),
  };

  const options = { ...challenge, serverUrl: url, scope: wanted, fetchFn: issuerFetch };
  try {
    if ((await auth(provider, options)) === "REDIRECT") await auth(provider, { ...options, authorizationCode });
    return made;
  } catch (error) {
    throw failure("Signing in failed", error, endpoint);
  }
}

function signerOf({ settings }: Endpoint): OAuthClientProvider["addClientAuthentication"] {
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
  if (init.method === "POST") requireSafe(new URL(url));
  return webFetch(url, { ...init, signal: AbortSignal.timeout(REQUEST_MILLISECONDS) });
}

function requireSafe(url: URL): void {
  if (url.protocol === "https:" || (url.protocol === "http:" && isLoopback(url.hostname))) return;
  throw new Problem(`its issuer's address, ${url.protocol}//${url.host}, is not https`);
}

function failure(what: string, error: unknown, { id, mask }: Endpoint): Problem {
  const cause = getErrorMessage(error) || (error instanceof OAuthError ? error.errorCode : "no reason was given");
  const words = shorten(mask.text(cause), 500).replace(/\.$/, "");
  return new Problem(`${what}: ${words}. Try again, or check [mcp.${id}.oauth] in the config.`);
}
