// `bmo mcp login` is the one place where a browser is opened for a server.
import type { Environment } from "../../../../config/dirs.ts";
import { getErrorMessage, Problem, UsageProblem } from "../../../../core/errors.ts";
import { unlessAborted, withDeadline } from "../../../../core/waiting.ts";
import { fetchCatalogue } from "../catalogue.ts";
import type { McpServer } from "../server.ts";
import { DECLINED, LoginNeeded, type McpListener } from "../transport/connection.ts";
import { openRemote } from "../transport/remote.ts";
import { Authorizer, type Browser, type Challenge, obtainCredentials } from "./authorizer.ts";

const LOGIN_SECONDS = 300;
const CALLBACK_PATH = "/callback";
const OPENERS: Record<string, string[]> = { darwin: ["open"], win32: ["rundll32", "url.dll,FileProtocolHandler"] };
const IGNORE_EVENTS: McpListener = { changed() {}, printed() {}, lost() {}, elicit: async () => DECLINED };

export async function logIn(server: McpServer, env: Environment, signal: AbortSignal): Promise<void> {
  const { id, settings, vault, spec } = server;
  if (server.problem) throw new UsageProblem(server.whyUnavailable);
  if (!settings.url) throw new UsageProblem(`${id} is a program, and has no login. Give it credentials in its env.`);
  if (new Headers(settings.headers).has("authorization")) {
    throw new UsageProblem(`${id} has an Authorization header in the config. Remove that to sign in instead.`);
  }
  const challenge = await fetchChallenge(server, signal);
  await using browser = settings.oauth.grant === "client_credentials" ? undefined : openBrowser(server, env, signal);
  const credentials = await obtainCredentials(spec, vault.read(), challenge, browser);
  await vault.update(async () => credentials, signal);
}

/** A server that lets anyone connect may still want a token for its calls. Its metadata is then in the usual place. */
async function fetchChallenge({ id, spec, settings }: McpServer, outer: AbortSignal): Promise<Challenge> {
  const authorizer = new Authorizer(spec, true);
  try {
    await withDeadline(settings.startup_timeout, "It gave no answer in time.", outer, async ({ signal }) => {
      const connection = await openRemote(spec, IGNORE_EVENTS, signal, authorizer);
      await fetchCatalogue(connection, spec, signal).finally(connection.close);
    });
  } catch (error) {
    if (!(error instanceof LoginNeeded))
      throw new Problem(`The MCP server ${id} is not available. ${getErrorMessage(error)}`);
  }
  return authorizer.challenge ?? {};
}

function openBrowser({ id, settings }: McpServer, env: Environment, signal: AbortSignal): Browser & AsyncDisposable {
  const state = crypto.randomUUID();
  const { promise: returned, resolve } = Promise.withResolvers<URLSearchParams>();
  const callback = listen(settings.oauth.callback_port ?? 0, (request) => {
    const { pathname, searchParams } = new URL(request.url);
    const isAwaited = pathname === CALLBACK_PATH && searchParams.get("state") === state;
    if (!isAwaited) return new Response("This is not the sign-in that bmo is waiting for.", { status: 400 });
    resolve(searchParams);
    return new Response("You can close this page and go back to bmo.", { headers: { connection: "close" } });
  });

  async function visit(url: URL): Promise<string> {
    process.stderr.write(`To sign in to ${id}, open this address if your browser does not:\n${url.href}\n`);
    launchBrowser(url, env);
    const late = `nobody signed in within ${LOGIN_SECONDS / 60} minutes`;
    const answer = await withDeadline(LOGIN_SECONDS, late, signal, (deadline) =>
      unlessAborted(returned, deadline.signal),
    );
    const code = answer.get("code");
    if (!code) throw new Problem(answer.get("error_description") ?? answer.get("error") ?? "no code came back");
    return code;
  }

  const redirectUrl = `http://127.0.0.1:${callback.port}${CALLBACK_PATH}`;
  return { redirectUrl, state, visit, [Symbol.asyncDispose]: () => callback.stop(true) };
}

function listen(port: number, fetch: (request: Request) => Response): Bun.Server<undefined> {
  try {
    return Bun.serve({ hostname: "127.0.0.1", port, fetch });
  } catch (error) {
    throw new Problem(
      `bmo cannot listen for the browser's return: ${getErrorMessage(error)} Check oauth.callback_port.`,
    );
  }
}

function launchBrowser(url: URL, env: Environment): void {
  const opener = env.BROWSER ? [env.BROWSER] : (OPENERS[process.platform] ?? ["xdg-open"]);
  try {
    Bun.spawn([...opener, url.href], { stdio: ["ignore", "ignore", "ignore"], detached: true }).unref();
  } catch {
    // The address has been printed.
  }
}
