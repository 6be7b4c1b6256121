import { lookup } from "node:dns/promises";
import { isIP, isIPv6 } from "node:net";
import type { Environment } from "../config/dirs.ts";
import { unescapeUrl } from "../config/secrets.ts";
import { AUTHORITY_ADVICE, isUntrustedCertificate } from "../core/certificate.ts";
import type { Network } from "../core/effect.ts";
import { codeOf, messageOf, Problem } from "../core/errors.ts";
import { unlessAborted } from "../core/waiting.ts";
import { getBareHostname, isPrivateAddress, isPrivateHost } from "./addresses.ts";
import { findProxy } from "./proxy.ts";

const MAX_REDIRECTS = 10;
const REDIRECT_STATUSES = [301, 302, 303, 307, 308];
const NO_REDIRECTS = { redirect: "manual", timeout: false } as const;

/** What may follow a redirect to another origin. */
const HARMLESS_HEADERS = ["accept", "accept-language", "user-agent", "range"];

export interface FetchGuard {
  env: Environment;
  /** Judges each request, those after redirects too, and throws to stop it. */
  authorize(effects: Network[]): Promise<void>;
  /** What the request does, for the person who is asked. By default `fetch URL`. */
  describe?(url: URL): string;
  /** The addresses of a name. By default the system is asked. */
  lookUp?(name: string): Promise<string[]>;
}

export interface GuardedRequest {
  method?: string;
  headers?: RequestInit["headers"];
  body?: string;
  /** It must bound the wait. */
  signal: AbortSignal;
}

/** Fetches a URL that a model or a stranger chose. Gives the answer, and the URL that it came from in the end. */
export async function guardedFetch(
  first: URL,
  given: GuardedRequest,
  guard: FetchGuard,
): Promise<{ response: Response; url: URL }> {
  let url = stripLogin(first);
  let request = addLoginHeader(given, first);
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const response = await fetchOnce(url, request, guard);
    const location = REDIRECT_STATUSES.includes(response.status) && response.headers.get("location");
    if (!location) return { response, url };
    await response.body?.cancel();
    const next = URL.parse(location, url.href);
    if (!next) throw new Problem(`${url.host} redirected to something that is not a URL. Try another address.`);
    request = toRedirectedRequest(request, response.status, next.origin === url.origin);
    url = stripLogin(next);
  }
  throw new Problem(`${first.host} redirected more than ${MAX_REDIRECTS} times. Try another address.`);
}

/** In `https://docs.rs@other.example`, a login would hide the real host from the person who is asked. */
function stripLogin(url: URL): URL {
  return Object.assign(new URL(url), { username: "", password: "" });
}

function addLoginHeader(request: GuardedRequest, { username, password }: URL): GuardedRequest {
  const headers = new Headers(request.headers);
  const login = Buffer.from(unescapeUrl(`${username}:${password}`)).toBase64();
  if ((username || password) && !headers.has("authorization")) headers.set("authorization", `Basic ${login}`);
  return { ...request, headers };
}

function toRedirectedRequest(request: GuardedRequest, status: number, isSameOrigin: boolean): GuardedRequest {
  const keepsBody = status >= 307;
  const follows = (name: string): boolean =>
    name === "content-type" ? keepsBody : isSameOrigin || HARMLESS_HEADERS.includes(name);
  const headers = [...new Headers(request.headers)].filter(([name]) => follows(name));
  return keepsBody ? { ...request, headers } : { headers, signal: request.signal };
}

async function fetchOnce(url: URL, request: GuardedRequest, guard: FetchGuard): Promise<Response> {
  if (!/^https?:$/.test(url.protocol)) throw new Problem(`Only http and https can be fetched, not ${url.protocol}`);
  const { signal } = request;
  const effect = { kind: "network", host: url.host, text: guard.describe?.(url) ?? `fetch ${url}` } as const;
  // Looking a name up already tells it to a server, so it is judged first.
  await guard.authorize([{ ...effect, isPrivate: isPrivateHost(url) }]);
  const proxy = findProxy(url, guard.env);
  const name = getBareHostname(url);
  const found = isIP(name) ? Promise.resolve([name]) : (guard.lookUp ?? lookUp)(name);
  const addresses = await unlessAborted(found, signal).catch((error: unknown) => {
    // Behind a proxy, often only the proxy can look names up.
    if (proxy && !signal.aborted) return [];
    throw explainUnreachable(url, error, signal);
  });
  if (addresses.some(isPrivateAddress)) await guard.authorize([{ ...effect, isPrivate: true }]);
  return (proxy ? sendThroughProxy(proxy, url, request) : sendToAddresses(addresses, url, request)).catch(
    (error: unknown) => {
      throw explainUnreachable(url, error, signal, proxy);
    },
  );
}

async function lookUp(name: string): Promise<string[]> {
  const found = await lookup(name, { all: true });
  return found.toSorted((a, b) => a.family - b.family).map(({ address }) => address);
}

/** Bun must not read `no_proxy` for itself, or it might connect directly to an address that nobody checked. */
async function sendThroughProxy(proxy: string, url: URL, request: GuardedRequest): Promise<Response> {
  return fetch(url, { ...request, ...NO_REDIRECTS, proxy: { url: proxy, respectNoProxy: false } });
}

/** To the very addresses that were checked, so that a second look-up cannot lead elsewhere. */
async function sendToAddresses(
  [address = "", ...others]: string[],
  url: URL,
  request: GuardedRequest,
): Promise<Response> {
  const pinned = new URL(`${url.protocol}//${isIPv6(address) ? `[${address}]` : address}`);
  Object.assign(pinned, { port: url.port, pathname: url.pathname, search: url.search });
  const headers = new Headers(request.headers);
  headers.set("host", url.host);
  const tls = pinned.hostname === url.hostname ? undefined : { serverName: url.hostname };
  try {
    return await fetch(pinned, { ...request, ...NO_REDIRECTS, headers, tls, proxy: false });
  } catch (error) {
    if (others.length === 0 || !/refused|unreach|FailedToOpenSocket/i.test(codeOf(error) ?? "")) throw error;
    return sendToAddresses(others, url, request);
  }
}

function explainUnreachable(url: URL, error: unknown, signal: AbortSignal, proxy?: string): unknown {
  if (signal.aborted) return signal.reason;
  const cause = codeOf(error) ?? messageOf(error);
  const route = proxy ? ` through the proxy at ${new URL(proxy).host}` : "";
  const advice = isUntrustedCertificate(error) ? AUTHORITY_ADVICE : "Check the address.";
  return new Problem(`${url.host} could not be reached${route}: ${cause}. ${advice}`);
}
