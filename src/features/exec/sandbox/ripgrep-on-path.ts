// Puts the embedded ripgrep on the PATH of a shell on this machine, if the machine has no `rg` of its own.
import { delimiter, dirname } from "node:path";
import { getRipgrepPath } from "../../../config/dirs.ts";
import type { Shell } from "../../../shell/contract.ts";
import { type Backend, type SandboxContext, startWhenReady } from "./backend.ts";

/** Any program that a script starts may look for `rg`, so it is unpacked before the first script, whatever that says. */
export function provideRipgrep(shell: Shell, { commandEnv, rules }: SandboxContext): Pick<Backend, "shell" | "env"> {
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
        if (isReady) return shell.start(request);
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
