import { Problem } from "../../../core/errors.ts";
import type { Errand } from "./errand.ts";
import { keyOf, MAX_RUNNING } from "./hub.ts";
import type { Launch } from "./roster.ts";

const START_SECONDS = 25;

export async function restart(errand: Errand, { server: name }: { server?: string }): Promise<string> {
  const { hub, need, sight } = errand;
  const lines: string[] = [];
  for (const launch of await launchesNamed(errand, name)) {
    await hub.servers.find((server) => keyOf(server.launch) === keyOf(launch))?.stop();
    const server = await hub.serverFor(launch, { ...need, insists: true });
    await errand.use(server, START_SECONDS, async () => {});
    const where = launch.root === sight.workspace.cwd ? "" : ` for ${sight.workspace.show(launch.root)}`;
    lines.push(`The ${launch.definition.name} language server${where} has started afresh.`);
  }
  return lines.join("\n");
}

/** Those that have run, or else those that could. */
async function launchesNamed({ hub, sight, call }: Errand, name: string | undefined): Promise<Launch[]> {
  const isNamed = ({ definition, program }: Launch): boolean =>
    !name || [definition.name, program.command].some((each) => each.toLowerCase() === name.toLowerCase());
  const started = hub.servers.map(({ launch }) => launch).filter(isNamed);
  if (started.length > 0) return started.slice(-MAX_RUNNING);
  const possible = hub.byServer(await hub.sourceFiles(sight, call.signal)).map(({ launch }) => launch);
  if (possible.some(isNamed)) return possible.filter(isNamed).slice(0, MAX_RUNNING);
  const names = [...new Set(possible.map(({ definition }) => definition.name))].join(", ");
  throw new Problem(
    names ? `There is no language server "${name}". Use one of: ${names}.` : "No file here has a language server.",
  );
}
