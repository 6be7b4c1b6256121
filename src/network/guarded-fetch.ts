// Fetches URLs that a model or a stranger chose. Policy judges every request and redirect, knowing whether its address
// is private, and a direct request goes only to the addresses that were checked.
import { lookup } from "node:dns/promises";
import { BlockList, isIP, isIPv6 } from "node:net";
import type { Environment } from "../config/dirs.ts";
import { findNamedProxy, readProxyVariable } from "../config/proxy.ts";
import { unescapeUrl } from "../config/secrets.ts";
import type { NetworkEffect } from "../core/effect.ts";
import { getErrorCode, getErrorMessage, Problem } from "../core/errors.ts";
import { AUTHORITY_ADVICE, isUntrustedCertificate } from "../core/network.ts";
import { unlessAborted } from "../core/waiting.ts";

interface FetchGuard {
  env: Environment;
  /** Judges each request, those after redirects too, and throws to stop it. */
  authorize(effects: NetworkEffect[]): Promise<void>;
  /** Describes the request for the person who is asked to approve it. The default is `fetch URL`. */
  describe?(url: URL): string;
  /** Resolves a name to its addresses. By default the system is asked. */
  lookUp?(name: string): Promise<string[]>;
}

export interface GuardedRequest {
  method?: string;
  headers?: RequestInit["headers"];
  body?: string;
  /** The signal must bound the wait, since the fetch has no timeout of its own. */
  signal: AbortSignal;
}

const MAX_REDIRECTS = 10;
const REDIRECT_STATUSES = [301, 302, 303, 307, 308];
const NO_REDIRECTS = { redirect: "manual", timeout: false } as const;

/** Only these headers follow a redirect to another origin. */
const HARMLESS_HEADERS = ["accept", "accept-language", "user-agent", "range"];

/** These are loopback, private and shared networks, link-local addresses, and ranges that name no one host. */
const PRIVATE_V4 = `0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24
  192.168.0.0/16 198.18.0.0/15 224.0.0.0/3 168.63.129.16/32`;

/**
 * In order, these are: unspecified, loopback and IPv4-compatible; translated; local NAT64; Teredo; unique local,
 * link-local and site-local; multicast.
 */
const PRIVATE_V6 = "::/96 ::ffff:0:0:0/96 64:ff9b:1::/48 2001::/32 fc00::/7 fe80::/10 fec0::/10 ff00::/8";

/** A local name is a single label, or lies under a domain that the public DNS never holds. */
const LOCAL_NAME = /^[^.]*$|\.(localhost|localdomain|local|internal|home\.arpa)$/;

const privateRanges = buildPrivateRanges();

/** Fetches a URL and follows its redirects. Returns the response, and the URL that it came from in the end. */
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

/** Reads a response's body up to a limit. The rest is never downloaded. */
export async function readResponseBody(
  response: Response,
  maxBytes: number,
): Promise<{ bytes: Buffer; isWhole: boolean }> {
  const pieces: Uint8Array[] = [];
  let size = 0;
  for await (const piece of response.body ?? []) {
    pieces.push(piece);
    size += piece.length;
    if (size > maxBytes) return { bytes: Buffer.concat(pieces, maxBytes), isWhole: false };
  }
  return { bytes: Buffer.concat(pieces), isWhole: true };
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

/** Sends to the very addresses that were checked, so that a second look-up cannot lead elsewhere. */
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
    if (others.length === 0 || !/refused|unreach|FailedToOpenSocket/i.test(getErrorCode(error) ?? "")) throw error;
    return sendToAddresses(others, url, request);
  }
}

function explainUnreachable(url: URL, error: unknown, signal: AbortSignal, proxy?: string): unknown {
  if (signal.aborted) return signal.reason;
  const cause = getErrorCode(error) ?? getErrorMessage(error);
  const route = proxy ? ` through the proxy at ${new URL(proxy).host}` : "";
  const advice = isUntrustedCertificate(error) ? AUTHORITY_ADVICE : "Check the address.";
  return new Problem(`${url.host} could not be reached${route}: ${cause}. ${advice}`);
}

/** Says whether a URL's host is private by its spelling, with no look-up. */
export function isPrivateHost(url: URL): boolean {
  const name = getBareHostname(url).replace(/\.$/, "");
  return isIP(name) ? isPrivateAddress(name) : LOCAL_NAME.test(name);
}

/** Says whether an address is anything but a host on the public internet. */
export function isPrivateAddress(address: string): boolean {
  const bare = address.replace(/%.*/, "");
  return !isIP(bare) || privateRanges.check(bare, isIPv6(bare) ? "ipv6" : "ipv4");
}

/** Returns a URL's host without its port, or the brackets of an IPv6 address. */
function getBareHostname(url: URL): string {
  return url.hostname.replace(/^\[|\]$/g, "");
}

function buildPrivateRanges(): BlockList {
  const ranges = new BlockList();
  for (const [address, bits] of parseRanges(PRIVATE_V6)) ranges.addSubnet(address, bits, "ipv6");
  for (const [address, bits] of parseRanges(PRIVATE_V4)) {
    const groups = Buffer.from(address.split(".").map(Number)).toString("hex").replace(/^.{4}/, "$&:");
    ranges.addSubnet(address, bits, "ipv4");
    // An IPv6 address can carry an IPv4 one: mapped, through NAT64, or through 6to4.
    ranges.addSubnet(`::ffff:${groups}`, 96 + bits, "ipv6");
    ranges.addSubnet(`64:ff9b::${groups}`, 96 + bits, "ipv6");
    ranges.addSubnet(`2002:${groups}::`, 16 + bits, "ipv6");
  }
  return ranges;
}

function parseRanges(list: string): [address: string, bits: number][] {
  return list.split(/\s+/).map((range) => [range.replace(/\/.*/, ""), Number(range.replace(/.*\//, ""))]);
}

/** Finds the proxy that the usual variables name for a URL, if any. */
export function findProxy(url: URL, env: Environment): string | undefined {
  const exceptions = (readProxyVariable("no_proxy", env) ?? "").toLowerCase().split(/[\s,]+/);
  return exceptions.some((entry) => isExemptedBy(entry, url)) ? undefined : findNamedProxy(url, env);
}

/** An entry of `no_proxy` is `*`, an address, a range, or a name with all below it. It may end in a port. */
function isExemptedBy(entry: string, url: URL): boolean {
  const name = getBareHostname(url);
  if (entry === "*" || entry === name) return true;
  if (entry.includes("/")) return isInRange(name, entry);
  const [, host, port] = /^(?:\*?\.)?(.+?)\.?(?::(\d+))?$/.exec(entry) ?? [];
  if (!host || (port && port !== (url.port || (url.protocol === "https:" ? "443" : "80")))) return false;
  return isIP(name) ? host === url.hostname : `.${name.replace(/\.$/, "")}`.endsWith(`.${host}`);
}

function isInRange(address: string, range: string): boolean {
  const [, first = "", bits] = /^(.+)\/(\d+)$/.exec(range) ?? [];
  const family = isIPv6(first) ? "ipv6" : "ipv4";
  if (!isIP(first) || isIP(first) !== isIP(address) || Number(bits) > (isIPv6(first) ? 128 : 32)) return false;
  const list = new BlockList();
  list.addSubnet(first, Number(bits), family);
  return list.check(address, family);
}
