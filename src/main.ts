import { SHELL_CHILD_ROLE } from "./shell/role.ts";

const [role, ...args] = process.argv.slice(2);

if (role === "shell") {
  const { runShellCommand } = await import("./shell/standalone.ts");
  process.exit(await runShellCommand(args));
} else if (role === SHELL_CHILD_ROLE) {
  const { serveParent } = await import("./shell/child.ts");
  await serveParent();
}
