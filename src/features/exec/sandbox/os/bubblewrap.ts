import { renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Problem } from "../../../../core/errors.ts";
import { newId } from "../../../../core/hash.ts";
import type { SandboxParts } from "../backend.ts";
import { findProgram, START_SECONDS } from "../launching.ts";
import type { Layout, Zone } from "./layout.ts";
import { socketFilter } from "./seccomp.ts";
import type { Walls } from "./walls.ts";

/** bubblewrap takes 9000 arguments, and a mount needs three. */
const MAX_MOUNTS = 2500;
const ISOLATION = ["--unshare-user", "--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL", "--new-session"];
const ADVICE =
  "It needs unprivileged user namespaces. On Ubuntu, enable AppArmor's bwrap-userns-restrict profile; " +
  "inside a container, use another sandbox.";

export async function bubblewrap(parts: SandboxParts, signal: AbortSignal): Promise<Walls> {
  const program = required("bwrap", "bubblewrap", parts);
  const around = (layout: Layout): string[] => [program, "--die-with-parent", ...ISOLATION, ...mountsFor(layout)];
  if (parts.settings.network) return { program, advice: ADVICE, around, isAlive: () => true, close: async () => {} };

  const nsenter = required("nsenter", "util-linux", parts);
  const filter = saveFilter(parts.rules.dirs.cache);
  const { holder, pid } = await holdLoopback(program, signal);
  const joinLoopback = [nsenter, `--target=${pid}`, "--user", "--net", "--preserve-credentials"];
  // bubblewrap reads a filter only from a descriptor, and a launcher is given no more than the usual three.
  const openFilter = ["/bin/sh", "-c", 'exec "$@" 3<"$0"', filter];
  return {
    program,
    advice: ADVICE,
    around: (layout) => [...openFilter, ...joinLoopback, ...around(layout), "--seccomp", "3"],
    isAlive: () => holder.exitCode === null && holder.signalCode === null,
    async close() {
      await holder.stdin.end();
      await holder.exited;
    },
  };
}

function required(name: string, source: string, parts: SandboxParts): string {
  const program = findProgram(name, parts);
  if (program) return program;
  throw new Problem(`${name} is not on PATH. Install the ${source} package, as with \`apt install ${source}\`.`);
}

function saveFilter(cache: string): string {
  const [draft, file] = [join(cache, newId("draft")), join(cache, `sockets-${process.arch}.bpf`)];
  writeFileSync(draft, socketFilter());
  renameSync(draft, file);
  return file;
}

/** A network with nothing but loopback, for all scripts to share, so that one can reach a server that another began. */
async function holdLoopback(
  bwrap: string,
  signal: AbortSignal,
): Promise<{ holder: Bun.Subprocess<"pipe", "pipe", "pipe">; pid: number }> {
  const namespaces = ["--die-with-parent", "--unshare-user", "--unshare-net", "--dev-bind", "/", "/"];
  const command = [bwrap, ...namespaces, "/bin/sh", "-c", "echo $$; read -r _"];
  const holder = Bun.spawn(command, { env: {}, cwd: "/", stdio: ["pipe", "pipe", "pipe"], detached: true });
  const patience = AbortSignal.any([signal, AbortSignal.timeout(START_SECONDS * 1000)]);
  const giveUp = (): void => holder.kill("SIGKILL");
  patience.addEventListener("abort", giveUp);
  const { value } = await holder.stdout.getReader().read();
  patience.removeEventListener("abort", giveUp);
  if (!value) throw new Problem(`${(await holder.stderr.text()).trim()}\n${ADVICE}`);
  return { holder, pid: Number(Buffer.from(value).toString()) };
}

function mountsFor({ zones, pinned }: Layout): string[] {
  if (zones.length + pinned.length > MAX_MOUNTS) {
    throw new Problem(
      `Over ${MAX_MOUNTS} secret, denied and protected paths would have to be covered. ` +
        "Put the folders that hold most of them in permissions.denied_paths, which covers each as one.",
    );
  }
  const hiddenFolders = zones.filter(({ access, isFolder }) => access === "none" && isFolder);
  return [
    ...["--ro-bind", "/", "/"],
    // A mount point cannot be renamed even once a zone has covered it, and covered it is no border to `rename`.
    ...pinned.flatMap((path) => ["--ro-bind", path, path]),
    ...zones.filter(({ path }) => path === "/").flatMap(mountOf),
    ...["--dev", "/dev", "--proc", "/proc"],
    ...zones.filter(({ path }) => path !== "/").flatMap(mountOf),
    ...hiddenFolders.flatMap(({ path }) => ["--remount-ro", path]),
  ];
}

function mountOf({ path, access, isFolder, hindersGit }: Zone): string[] {
  if (access !== "none") return [access === "write" ? "--bind" : "--ro-bind", path, path];
  // These mounts permit no devices, so the file cannot be opened. An empty one would pass for its content.
  if (!isFolder) return ["--ro-bind", "/dev/null", path];
  // In a folder that it can enter, git would take the files for deleted, and commit that.
  return ["--perms", hindersGit ? "0000" : "0111", "--tmpfs", path];
}
