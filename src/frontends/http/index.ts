// `bmo serve` serves one project over HTTP, and over A2A too if that is turned on.
import * as v from "valibot";
import type { OpenProject, Project } from "../../api/index.ts";
import { EXIT } from "../../core/errors.ts";
import { isLoopback } from "../../core/network.ts";
import { whenAborted } from "../../core/waiting.ts";
import { createInterruptSignal, type ServerLaunch } from "../terminal/launch.ts";
import { printLine, warn } from "../terminal/output.ts";
import { type AuthToken, createGuard, OPERATOR_VARIABLE, resolveTokens, TOKEN_VARIABLE } from "./auth.ts";
import { createRoutes, SettingsInput } from "./endpoints.ts";
import { createRouter } from "./router.ts";
import { type MessageSettings, ServerRuns } from "./runs.ts";
import { listen, parseAddress } from "./server.ts";

/** At shutdown, clients have this long to take what is left for them. */
const DRAIN_MS = 1000;

/** Serves until a signal comes, and returns the exit code. */
export async function serveHttp(openProject: OpenProject, launch: ServerLaunch): Promise<number> {
  const address = parseAddress(launch.address);
  const { main, operator } = resolveTokens(launch);
  const { [TOKEN_VARIABLE]: _, [OPERATOR_VARIABLE]: __, ...env } = launch.options.env;
  const project = openProject({ ...launch.options, env });
  try {
    const hasA2a = project.hasOperation("a2aSettings");
    const tokens = hasA2a ? [main, operator] : [main];
    for (const token of [main, operator]) project.addSecret(token);
    const runs = new ServerRuns(project, await readSettings(project, launch));
    const closing = new AbortController();
    const router = createRouter(project, createRoutes(project, runs, closing.signal));
    const handle = hasA2a ? await (await import("./a2a/index.ts")).createA2aHandler(project, runs, router) : router;
    const accepted = hasA2a ? { api: operator.value, a2a: main.value } : { api: main.value };
    const server = listen(address, { guard: createGuard(address.hostname, accepted), handle, mask: project.mask });
    const signalled = whenAborted(createInterruptSignal());

    for (const warning of [...project.warnings, ...listRisks(project, tokens, address.hostname)]) warn(warning);
    const generated = tokens.flatMap(({ label, value }) => (label ? `${label}: ${value}` : []));
    printLine("stdout", [`Listening on http://${address.hostname}:${server.port}`, ...generated].join("\n"));

    await signalled;
    const drained = server.stop();
    await runs.stop();
    closing.abort();
    await Promise.race([drained, Bun.sleep(DRAIN_MS)]);
    await server.stop(true);
    return EXIT.completed;
  } finally {
    await project.close();
  }
}

/** Finds a fault in the run flags now, not at the first message. Without any, statuses work with no provider. */
async function readSettings(project: Project, { settings, spell }: ServerLaunch): Promise<MessageSettings> {
  const hasRunFlags = Object.keys(SettingsInput.entries).some((key) => settings[key] !== undefined);
  if (hasRunFlags) await project.open(settings, { spell });
  return v.parse(SettingsInput, settings);
}

function* listRisks(project: Project, tokens: AuthToken[], hostname: string): Generator<string> {
  if (!isLoopback(hostname)) {
    yield "Other machines can reach this address, and traffic is not encrypted. Prefer an SSH tunnel.";
  }
  if (tokens.some(({ value }) => project.mask(value) === value)) {
    yield "The token is short enough to guess, and too short to be masked.";
  }
}
