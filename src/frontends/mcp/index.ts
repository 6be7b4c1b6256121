import type { OpenProject } from "../../api/index.ts";
import { EXIT } from "../../core/errors.ts";
import { whenAborted } from "../../core/waiting.ts";
import type { ServerLaunch } from "../terminal/launch.ts";
import { stdoutLost } from "../terminal/output.ts";
import { interruption } from "../terminal/signals.ts";
import { warn } from "../terminal/text.ts";
import { openServer } from "./server.ts";
import { LineTransport } from "./transport.ts";

/** After the input's end, so that requests that were piped in get their answers. */
const LAST_ANSWERS_MS = 1000;
/** For cancelled work to close its runs. One that does not is repaired like a crash. */
const WINDING_UP_MS = 5000;

/** `bmo serve-mcp`. Returns the exit code. */
export async function serve(openProject: OpenProject, { options, ...launch }: ServerLaunch): Promise<number> {
  const project = openProject(options);
  try {
    for (const warning of project.warnings) warn(warning);
    const { server, idle } = openServer(project, launch);
    const transport = new LineTransport();
    const interrupted = whenAborted(interruption()).then(() => EXIT.interrupted);
    await server.connect(transport);
    const finished = transport.ended.then(() => Promise.race([idle(), Bun.sleep(LAST_ANSWERS_MS)]));
    const over = Promise.race([finished, whenAborted(stdoutLost)]).then(() => EXIT.completed);
    const exitCode = await Promise.race([interrupted, over]);
    await server.close();
    await Promise.race([idle(), Bun.sleep(WINDING_UP_MS)]);
    return exitCode;
  } finally {
    await project.close();
  }
}
