// This file plays a user who signs in to an MCP server.

import type { User } from "../bmo.ts";

/** This runs `bmo mcp login` as a user who opens the printed address and agrees. Give the user `BROWSER=true`. */
export async function logIn(user: User, id: string) {
  const child = user.start(["mcp", "login", id]);
  let stderr = "";
  let visit: Promise<unknown> | undefined;
  for await (const chunk of child.stderr) {
    stderr += Buffer.from(chunk);
    const [, address] = /^(http\S+)\n/m.exec(stderr) ?? [];
    if (address) visit ??= fetch(address).then((page) => page.text());
  }
  return { page: await visit, code: await child.exited, stdout: await child.stdout.text(), stderr };
}
