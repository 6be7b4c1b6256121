import type { Environment } from "../../../../config/dirs.ts";
import { getErrorMessage, Problem, UsageProblem } from "../../../../core/errors.ts";
import { unlessAborted, withDeadline } from "../../../../core/waiting.ts";
import { fetchCatalogue } from "../catalogue.ts";
import { type Listener, LoginNeeded } from "../link/link.ts";
import { openRemote } from "../link/remote.ts";
import type { Server } from "../server.ts";
import { Authorizer } from "./authorizer.ts";
import { type Browser, type Challenge, obtain } from "./grants.ts";

const LOGIN_SECONDS = 300;
const CALLBACK_PATH = "/callback";
const OPENERS: Record<string, string[]> = { darwin: ["open"], win32: ["rundll32", "url.dll,FileProtocolHandler"] };
const DEAF: Listener = { changed() {}, printed() {}, lost() {}, elicit: async () => ({ action: "decline" }) };

/** `bmo mcp login`: the one place where a browser is opened. */
export async function logIn(server: Server, env: Environment, signal: AbortSignal): Promise<void> {
  const { id, settings, vault, parts } = server;
  if (server.problem) throw new UsageProblem(server.obstacle);
  if (!settings.url) throw new UsageProblem(`${id} is a program, and has no login. Give it credentials in its env.`);
  if (new Headers(settings.headers).has("authorization")) {
    throw new UsageProblem(`${id} has an Authorization header in the config. Remove that to sign in instead.`);
  }
  const challenge = await challengeOf(server, signal);
  await using browser = settings.oauth.grant === "client_credentials" ? undefined : openBrowser(server, env, signal);
  const credentials = await obtain(parts, vault.read(), challenge, browser);
  await vault.update(async () => credentials, signal);
}

/** A server that lets anyone connect may still want a token for its calls. Its metadata is then in the usual place. */
async function challengeOf({ id, parts, settings }: Server, outer: AbortSignal): Promise<Challenge> {
  const authorizer = new Authorizer(parts, true);
  try {
    await withDeadline(settings.startup_timeout, "It gave no answer in time.", outer, async ({ signal }) => {
      const link = await openRemote(parts, DEAF, signal, authorizer);
      await fetchCatalogue(link, parts, signal).finally(link.close);
    });
  } catch (error) {
    if (!(error instanceof LoginNeeded))
      throw new Problem(`The MCP server ${id} is not available. ${getErrorMessage(error)}`);
  }
  return authorizer.challenge ?? {};
}

function openBrowser({ id, settings }: Server, env: Environment, signal: AbortSignal): Browser & AsyncDisposable {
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
    show(url, env);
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

function show(url: URL, env: Environment): void {
  const opener = env.BROWSER ? [env.BROWSER] : (OPENERS[process.platform] ?? ["xdg-open"]);
  try {
    Bun.spawn([...opener, url.href], { stdio: ["ignore", "ignore", "ignore"], detached: true }).unref();
  } catch {
    // The address has been printed.
  }
}
