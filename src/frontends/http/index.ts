import * as v from "valibot";
import type { OpenProject, Project } from "../../api/index.ts";
import { EXIT } from "../../core/errors.ts";
import { isLoopback } from "../../core/network.ts";
import { whenAborted } from "../../core/waiting.ts";
import type { ServerLaunch } from "../terminal/launch.ts";
import { printLine } from "../terminal/output.ts";
import { interruption } from "../terminal/signals.ts";
import { warn } from "../terminal/text.ts";
import type { Settings } from "./authority.ts";
import { routesFor, SettingsInput } from "./endpoints.ts";
import { guardOf } from "./guard.ts";
import { routerOf } from "./router.ts";
import { Runs } from "./runs.ts";
import { listen, parseAddress } from "./server.ts";
import { OPERATOR_VARIABLE, TOKEN_VARIABLE, type Token, tokensOf } from "./tokens.ts";

/** How long clients have, at shutdown, to take what is left for them. */
const FAREWELL_MS = 1000;

/** `bmo serve`, until a signal. Returns the exit code. */
export async function serve(openProject: OpenProject, launch: ServerLaunch): Promise<number> {
  const address = parseAddress(launch.address);
  const { main, operator } = tokensOf(launch);
  const { [TOKEN_VARIABLE]: _, [OPERATOR_VARIABLE]: __, ...env } = launch.options.env;
  const project = openProject({ ...launch.options, env });
  try {
    const isPeer = project.hasOperation("a2aSettings");
    const tokens = isPeer ? [main, operator] : [main];
    for (const token of [main, operator]) project.addSecret(token);
    const runs = new Runs(project, await settingsOf(project, launch));
    const closing = new AbortController();
    const router = routerOf(project, routesFor(project, runs, closing.signal));
    const handle = isPeer ? await (await import("./a2a/index.ts")).asPeer(project, runs, router) : router;
    const guard = guardOf(address.hostname, isPeer ? { api: operator.value, a2a: main.value } : { api: main.value });
    const server = listen(address, { guard, handle, mask: project.mask });
    const signalled = whenAborted(interruption());

    for (const warning of [...project.warnings, ...risksOf(project, tokens, address.hostname)]) warn(warning);
    const made = tokens.flatMap(({ label, value }) => (label ? `${label}: ${value}` : []));
    printLine("stdout", [`Listening on http://${address.hostname}:${server.port}`, ...made].join("\n"));

    await signalled;
    const drained = server.stop();
    await runs.stop();
    closing.abort();
    await Promise.race([drained, Bun.sleep(FAREWELL_MS)]);
    await server.stop(true);
    return EXIT.completed;
  } finally {
    await project.close();
  }
}

/** A fault in the run flags is found now, not by the first message. With none, statuses work without a provider. */
async function settingsOf(project: Project, { settings, spell }: ServerLaunch): Promise<Settings> {
  const hasRunFlags = Object.keys(SettingsInput.entries).some((key) => settings[key] !== undefined);
  if (hasRunFlags) await project.open(settings, { spell });
  return v.parse(SettingsInput, settings);
}

function risksOf(project: Project, tokens: Token[], hostname: string): string[] {
  return [
    ...(isLoopback(hostname)
      ? []
      : ["Other machines can reach this address, and traffic is not encrypted. Prefer an SSH tunnel."]),
    ...(tokens.some(({ value }) => project.mask(value) === value)
      ? ["The token is short enough to guess, and too short to be masked."]
      : []),
  ];
}
