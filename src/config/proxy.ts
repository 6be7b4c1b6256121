// Reads the usual proxy variables.
import { Problem } from "../core/errors.ts";
import { isLoopback } from "../core/network.ts";
import type { Environment } from "./dirs.ts";

/** Reads a proxy variable, in either of its spellings. */
export function readProxyVariable(name: string, env: Environment): string | undefined {
  return env[name]?.trim() || env[name.toUpperCase()]?.trim();
}

/** Finds the proxy that the usual variables name for a URL, before `no_proxy` has its say. */
export function findNamedProxy(url: URL, env: Environment): string | undefined {
  const variable = [`${url.protocol.slice(0, -1)}_proxy`, "all_proxy"].find((name) => readProxyVariable(name, env));
  if (!variable) return undefined;
  const written = readProxyVariable(variable, env) ?? "";
  const proxy = URL.parse(written.includes("://") ? written : `http://${written}`);
  // A proxy on another machine would reach its own loopback, and not this one's.
  if (isLoopback(url.hostname) && !isLoopback(proxy?.hostname ?? "")) return undefined;
  if (!proxy) throw new Problem(`${variable} is not a URL. Correct it, or unset it.`);
  return proxy.href;
}
