// These helpers set up language servers for a test, and script a model that waits for their diagnostics.

import { chmodSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { bash, call, DONE } from "./bmo.ts";
import type { Script, Step } from "./fake-model/index.ts";
import { scratch } from "./scratch.ts";

/** This PATH has TypeScript's and pyright's servers on it. */
export const PATH = [join(import.meta.dir, "../../node_modules/.bin"), process.env.PATH].join(delimiter);

export const edit = (file_path: string, old_string: string, new_string: string) =>
  call("edit", { file_path, old_string, new_string });

/** A server for `.fake` files with one of the habits in lsp-server.ts. */
export function fakeServer(habit = "plain") {
  const folder = scratch();
  const log = join(folder, "log");
  const args = [join(import.meta.dir, "lsp-server.ts"), habit, log];
  const entries = () =>
    existsSync(log)
      ? readFileSync(log, "utf8")
          .split("\n")
          .slice(0, -1)
          .map((line) => JSON.parse(line))
      : [];
  const script = `#!/bin/sh\nexec ${[process.execPath, ...args].map((word) => `'${word}'`).join(" ")}\n`;
  return {
    script,
    toml: `[lsp.fake]\ncommand = ${JSON.stringify(process.execPath)}\nargs = ${JSON.stringify(args)}\nfiletypes = ["fake"]\n`,
    /** This gives a PATH on which the server goes by the name of a real server. */
    installedAs(name: string) {
      writeFileSync(join(folder, name), script);
      chmodSync(join(folder, name), 0o755);
      return [folder, process.env.PATH].join(delimiter);
    },
    starts: () => entries().filter((entry) => entry.pid),
    heard: (method: string) => entries().flatMap((entry) => (entry.method === method ? [entry.params] : [])),
    release: () => writeFileSync(`${log}.go`, ""),
    renamesWith: (workspaceEdit: object) => writeFileSync(`${log}.rename`, JSON.stringify(workspaceEdit)),
  };
}

/**
 * This model takes the steps in order, and each edit among them must introduce an error. While the diagnostics are
 * pending, it polls with a short command, so that a busy machine changes only which result carries them. `seen` gets
 * each step's result, along with any diagnostics that came late.
 */
export function patiently(steps: Step[], seen: string[]): Script {
  let idled = 0;
  return ({ lastResults: [latest] }) => {
    if (idled > 0) seen.push(`${seen.pop()}\n${latest}`);
    else if (latest !== undefined) seen.push(latest);
    const result = seen.at(-1) ?? "";
    const isPending = /^(Changed|Created).*are pending/s.test(result) && !result.includes("New diagnostics");
    idled = isPending ? idled + 1 : 0;
    return isPending ? bash(`sleep 0.2 # ${idled}`) : (steps.shift() ?? DONE);
  };
}
