// Puts the embedded ripgrep on the PATH of a shell on this machine, if the machine has no `rg` of its own.
import { delimiter, dirname } from "node:path";
import { getRipgrepPath } from "../../../config/dirs.ts";
import type { Shell } from "../../../shell/contract.ts";
import { type Backend, type SandboxContext, startWhenReady } from "./backend.ts";

/**
 * To unpack the program costs time and memory, so that waits for the first script that names it. The `os` sandbox can
 * show only a file that is there when it starts, so it does not wait.
 */
export function provideRipgrep(
  shell: Shell,
  { commandEnv, rules, settings }: SandboxContext,
): Pick<Backend, "shell" | "env"> {
  const name = process.platform === "win32" && "Path" in commandEnv ? "Path" : "PATH";
  const path = commandEnv[name];
  if (!path || Bun.which("rg", { PATH: path })) return { shell, env: commandEnv };

  let unpacking: Promise<Shell> | undefined;
  let isReady = false;
  async function unpack(): Promise<Shell> {
    const { unpackRipgrep } = await import("../../../workspace/ripgrep.ts");
    // A cache that cannot be written must not keep other commands from running.
    await unpackRipgrep(rules.dirs.cache).catch(() => {});
    isReady = true;
    return shell;
  }
  return {
    env: { ...commandEnv, [name]: `${path}${delimiter}${dirname(getRipgrepPath(rules.dirs.cache))}` },
    shell: {
      start(request) {
        const isNeeded = settings.backend === "os" || /\brg\b/.test(request.script);
        if (isReady || !isNeeded) return shell.start(request);
        const ready = unpacking ?? unpack();
        unpacking = ready;
        return startWhenReady(request, () => ready);
      },
      async close() {
        await unpacking;
        await shell.close();
      },
    },
  };
}
