import { cpSync, mkdtempSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import type { CallToolResult } from "@modelcontextprotocol/sdk/types.js";
import { shorten } from "../../src/core/format.ts";
import { binary } from "../binary.ts";
import { cleanEnvironment, runScript } from "./project.ts";
import { CHECKS, type Task } from "./task.ts";

export interface Work {
  project: string;
  /** The project as the agent found it. */
  before: string;
  answer: string;
}

/** Runs a command in a folder, and gives all that it printed. */
export type RunCommand = (command: string, folder: string) => Promise<string>;

const CHECK_SECONDS = 60;

/**
 * Why the work fails the task's check, or undefined if it passes. The check is laid out only now, beside the project
 * and not in it, and is gone again afterwards.
 */
export async function faultIn(work: Work, task: Task, run: RunCommand): Promise<string | undefined> {
  const folder = mkdtempSync(join(dirname(work.project), "checking-"));
  const script = basename(task.check);
  cpSync(task.check, join(folder, "check", script));
  cpSync(join(CHECKS, "support.mjs"), join(folder, "check/support.mjs"));
  writeFileSync(join(folder, "check/answer.txt"), work.answer);
  cpSync(work.before, join(folder, "before"), { recursive: true });
  renameSync(work.project, join(folder, "project"));
  try {
    // An exit status would not do: the project's code can exit with 0 halfway through the check.
    const reachedEnd = crypto.randomUUID();
    const command = script.endsWith(".py")
      ? `python3 -E -B -c 'import runpy; runpy.run_path("../check/${script}"); print("\\n${reachedEnd}")'`
      : `node -e 'import("../check/${script}").then(() => console.log("\\n${reachedEnd}"))'`;
    const lines = (await run(`cd project && ${command} 2>&1`, folder)).trim().split(/\r?\n/);
    if (lines.includes(reachedEnd)) return undefined;
    const error = lines.findLast((line) => /^[\w.]*Error\b/.test(line)) ?? lines.join(" ");
    return shorten(error.replace(/^AssertionError( \[\w+\])?: /, ""), 300) || "the check ended early";
  } finally {
    renameSync(join(folder, "project"), work.project);
    rmSync(folder, { recursive: true, force: true });
  }
}

/** A check runs the model's code, so it gets the same sandbox as the model did, by way of bmo's own `bash` tool. */
export function inSandbox(sandbox: string, data: string, config: string, signal: AbortSignal): RunCommand {
  return async (command, cwd) => {
    // As the top of a repository, it is the only folder whose config is read and trusted. The project's is not.
    await runScript("git init -q --template=", cwd);
    writeFileSync(join(cwd, ".bmo.toml"), `${config}[options.mcp_server]\nexposed_tools = ["bash"]\n`);
    const args = ["serve-mcp", "-y", "--trust-project", "--sandbox", sandbox];
    const env = { ...cleanEnvironment(), BMO_GLOBAL_DATA: data };
    const client = new Client({ name: "eval", version: "1" });
    try {
      await client.connect(new StdioClientTransport({ command: binary, args, cwd, env }), { signal });
      const call = { name: "bash", arguments: { command, timeout: CHECK_SECONDS } };
      const result = await client.callTool(call, undefined, { signal, timeout: CHECK_SECONDS * 2000 });
      return (result as CallToolResult).content.map((part) => (part.type === "text" ? part.text : "")).join("\n");
    } finally {
      await client.close();
    }
  };
}
