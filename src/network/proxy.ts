import { BlockList, isIP, isIPv6 } from "node:net";
import type { Environment } from "../config/dirs.ts";
import { namedProxy, proxySetting } from "../config/proxy.ts";
import { getBareHostname } from "./addresses.ts";

/** The proxy that the usual variables name for a URL, if any. */
export function findProxy(url: URL, env: Environment): string | undefined {
  const exceptions = (proxySetting("no_proxy", env) ?? "").toLowerCase().split(/[\s,]+/);
  return exceptions.some((entry) => isExemptedBy(entry, url)) ? undefined : namedProxy(url, env);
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
