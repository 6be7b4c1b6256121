import * as v from "valibot";
import { Problem } from "../../../../core/errors.ts";
import { formatSize, shorten } from "../../../../core/format.ts";
import type { Errand, WebParts } from "../parts.ts";
import { download } from "../request.ts";
import { refuseSecrets } from "../secrets.ts";
import { asData } from "../untrusted.ts";

const MAX_BYTES = 4 * 1024 * 1024;

/** A query to a service that the config names. */
export interface Enquiry {
  /** Its table under `options.web`. */
  service: string;
  query: string;
  base: string;
  /** Added to the base, unless that ends in it. */
  path: string;
  parameters?: Record<string, string>;
  headers: Record<string, string>;
  /** Makes it a POST. */
  json?: object;
  /** What to do about HTTP 401 or 403. */
  ifForbidden: string;
}

export async function enquire(
  parts: WebParts,
  enquiry: Enquiry,
  errand: Errand,
): Promise<{ status: number; text: string }> {
  const { service, query, path, parameters = {}, json } = enquiry;
  refuseSecrets(query, "The query", parts.mask);
  const url = new URL(enquiry.base);
  const bare = (text: string): string => text.replace(/\/$/, "");
  url.pathname = bare(url.pathname).replace(new RegExp(`${RegExp.escape(bare(path))}$`), "") + path;
  for (const [name, value] of Object.entries(parameters)) url.searchParams.set(name, value);

  function describe({ origin }: URL): string {
    if (origin === url.origin) return `search ${url.host} for ${JSON.stringify(query)}`;
    throw new Problem(`${url.host} redirected to ${origin}, which was not followed. Check options.web.${service}.url.`);
  }
  const headers = json ? { ...enquiry.headers, "content-type": "application/json" } : enquiry.headers;
  const post = json && { method: "POST", body: JSON.stringify(json) };
  const request = { url, headers, ...post, describe, maxBytes: () => MAX_BYTES };
  const { status, bytes, isWhole } = await download(parts, request, errand);
  const text = parts.mask.text(bytes.toString());

  if (status >= 300) {
    const said = text.trim() && !/^\s*</.test(text) ? `\n${asData(shorten(text.trim(), 500))}` : "";
    throw new Problem(`The search failed: ${url.host} answered HTTP ${status}. ${adviceOn(status, enquiry)}${said}`);
  }
  if (!isWhole) throw new Problem(`${url.host} answered with more than ${formatSize(MAX_BYTES)}. Narrow the query.`);
  return { status, text };
}

function adviceOn(status: number, { service, ifForbidden }: Enquiry): string {
  if (status === 401 || status === 403) return ifForbidden;
  if (status === 429) return "Its rate limit is reached: search again later.";
  return status >= 500 ? "Try again later." : `Check the query, and options.web.${service}.`;
}

export function unreadable(service: string): Problem {
  return new Problem(
    `The search failed: the answer is not in the form that ${service} gives. It may be a bot challenge or a ` +
      `sign-in page. Check options.web.${service}.url, or try later.`,
  );
}

export function parseAnswer<Shape>(service: string, shape: v.GenericSchema<unknown, Shape>, text: string): Shape {
  const result = v.safeParse(v.pipe(v.string(), v.parseJson(), shape), text);
  if (!result.success) throw unreadable(service);
  return result.output;
}
