// The executable's entry. It picks a role from the arguments, and loads only what that role needs.
import { version } from "../package.json";
import { SIDECAR_ROLE } from "./features/code/semantic/sidecar/role.ts";
import { FILES_CHILD_ROLE } from "./features/exec/sandbox/remote/role.ts";
import { SHELL_CHILD_ROLE } from "./shell/role.ts";

// The executable starts with its JIT held back, which code that runs once is quicker without.
setTimeout(() => Bun.unsafe.setJITPolicy(1), 50).unref();

const SERVERS = {
  serve: async () => (await import("./frontends/http/index.ts")).serveHttp,
  "serve-mcp": async () => (await import("./frontends/mcp/index.ts")).serveMcp,
  acp: async () => (await import("./frontends/acp/index.ts")).serveAcp,
};

const argv = process.argv.slice(2);
const [first, ...rest] = argv;

if (first === SHELL_CHILD_ROLE) {
  const { serveParent } = await import("./shell/child.ts");
  await serveParent();
} else if (first === FILES_CHILD_ROLE && rest[0]) {
  const { serveFiles } = await import("./features/exec/sandbox/remote/files-server.ts");
  await serveFiles(rest[0]);
} else if (first === SIDECAR_ROLE) {
  const { serveVectors } = await import("./features/code/semantic/sidecar/child.ts");
  serveVectors(rest);
} else if (first === "shell" && !rest.includes("--explain")) {
  const { runShellCommand } = await import("./shell/standalone.ts");
  process.exit(await runShellCommand(rest));
} else if (first === "--version") {
  console.log(`bmo ${version}`);
} else {
  const [{ runCli, exitAfterOutput }, { openProject }] = await Promise.all([
    import("./frontends/cli/index.ts"),
    import("./app.ts"),
  ]);
  const exitCode = await runCli(argv, {
    openProject,
    startRepl: async (launch) => (await import("./frontends/repl/index.ts")).runRepl(openProject, launch),
    startServer: async (command, launch) => (await SERVERS[command]())(openProject, launch),
  });
  await exitAfterOutput(exitCode);
}
