// Tells loopback hosts and certificate failures, for every part that makes requests.
import { getErrorCode } from "./errors.ts";

/** Judges by the name alone, as a URL's `hostname` spells it. */
export function isLoopback(hostname: string): boolean {
  return /^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname);
}

export const AUTHORITY_ADVICE =
  "If a private authority signed it, set NODE_EXTRA_CA_CERTS to that authority's PEM file.";

/** Says whether a request failed over the server's certificate. */
export function isUntrustedCertificate(error: unknown): boolean {
  return /CERT|UNABLE_TO_VERIFY|SIGNATURE/.test(getErrorCode(error) ?? "");
}
