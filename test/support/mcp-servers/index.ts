// These helpers locate the tests' MCP servers, write the config for them and start server-everything.

import { join } from "node:path";
import { freePort, until } from "../bmo.ts";

export const EVERYTHING = Bun.resolveSync("@modelcontextprotocol/server-everything/dist/index.js", import.meta.dir);
export const SCRIPTED = join(import.meta.dir, "scripted.ts");
export const ODD = join(import.meta.dir, "odd.ts");
export const MODERN = join(import.meta.dir, "modern.ts");

/** The config for a server that Bun runs. Lines appended to it are settings of that server. */
export function program(id: string, ...args: string[]): string {
  return `\n[mcp.${id}]\ncommand = ${JSON.stringify(process.execPath)}\nargs = ${JSON.stringify(args)}\n`;
}

export const remote = (id: string, url: string): string => `\n[mcp.${id}]\nurl = "${url}"\n`;

/** See scripted.ts for the options. */
export const scripted = (id: string, options: object = {}): string => program(id, SCRIPTED, JSON.stringify(options));

/** This starts server-everything on a port, and waits until it listens. */
export async function serveEverything(transport: "streamableHttp" | "sse", port = freePort()) {
  const env = { PORT: String(port) };
  const child = Bun.spawn([process.execPath, EVERYTHING, transport], { env, stdout: "ignore", stderr: "pipe" });
  const printed: Buffer[] = [];
  void child.stderr.pipeTo(new WritableStream({ write: (chunk) => void printed.push(Buffer.from(chunk)) }));
  await until(
    () => printed.join("").includes(String(port)),
    () => `server-everything to listen: ${printed}`,
  );
  return {
    port,
    url: `http://127.0.0.1:${port}/${transport === "sse" ? "sse" : "mcp"}`,
    async [Symbol.asyncDispose]() {
      child.kill("SIGKILL");
      await child.exited;
    },
  };
}
