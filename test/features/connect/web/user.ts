import { startSite } from "../../../network/site.ts";
import { call, setUp } from "../../../support/bmo.ts";

export const typed = (body, type, more = {}) => new Response(body, { headers: { "content-type": type, ...more } });
export const html = (body) => typed(body, "text/html");

/** A user whose every web service is one site on loopback, which `allowed_hosts` lists. */
export function setUpWeb(
  answer,
  stepsFor,
  { web = "", keys = {}, config = "", tls, isListed = true, ...setting } = {},
) {
  const site = startSite(answer, tls);
  const services = ["duckduckgo", "brave", "tavily", "searxng", "sourcegraph"].map(
    (name) => `${name} = { url = "${site.url}"${keys[name] ? `, api_key = "${keys[name]}"` : ""} }`,
  );
  const hosts = isListed ? `[permissions]\nallowed_hosts = ["${site.url.host}"]\n` : "";
  const whole = `[options.web]\n${web}\n${services.join("\n")}\n${hosts}${config}`;
  const fetch = (path, more = {}) => call("web_fetch", { url: new URL(path, site.url).href, ...more });
  const user = setUp(stepsFor(fetch, site), { ...setting, config: whole });
  return {
    ...user,
    site,
    [Symbol.dispose]() {
      site[Symbol.dispose]();
      user[Symbol.dispose]();
    },
  };
}

/** Answers by the path. */
export const routes = (table) => (request) =>
  table[new URL(request.url).pathname.slice(1)]?.(request) ?? new Response("No such page", { status: 404 });
