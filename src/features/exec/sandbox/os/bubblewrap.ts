// The Linux driver, which turns a layout into bubblewrap's mounts, and closes the network unless it is allowed.
import { renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Problem } from "../../../../core/errors.ts";
import { newId } from "../../../../core/hash.ts";
import type { SandboxContext } from "../backend.ts";
import { findTrustedProgram, START_SECONDS } from "../launcher.ts";
import type { SandboxDriver, SandboxLayout, Zone } from "./layout.ts";

/** bubblewrap takes 9000 arguments, and a mount needs three. */
const MAX_MOUNTS = 2500;
const ISOLATION = "--die-with-parent --unshare-user --unshare-pid --unshare-ipc --cap-drop ALL --new-session".split(
  " ",
);
const ADVICE =
  "It needs unprivileged user namespaces. On Ubuntu, enable AppArmor's bwrap-userns-restrict profile; " +
  "inside a container, use another sandbox.";

/** These numbers come from the kernel's `audit.h` and system call tables. */
const ARCHITECTURES: Record<string, { id: number; socket: number; socketpair: number }> = {
  x64: { id: 0xc000003e, socket: 41, socketpair: 53 },
  arm64: { id: 0xc00000b7, socket: 198, socketpair: 199 },
};
const IO_URING_SETUP = 425;
const X32_CALLS = 0x40000000;
const [AF_INET, AF_INET6, AF_NETLINK] = [2, 10, 16];
const [SOCK_STREAM, SOCK_SEQPACKET, SOCK_TYPE_MASK] = [1, 5, 0xf];

/** These are offsets in `struct seccomp_data`. */
const [CALL, ARCHITECTURE, FIRST_ARGUMENT, SECOND_ARGUMENT] = [0, 4, 16, 24];
const [ALLOW, FAIL_WITH_EPERM] = [0x7fff0000, 0x00050001];

type Instruction = [code: number, skipIfTrue: number, skipIfFalse: number, operand: number];
type Block = Instruction[];

const load = (offset: number): Block => [[0x20, 0, 0, offset]];
const keepBits = (mask: number): Block => [[0x54, 0, 0, mask]];
const returnVerdict = (verdict: number): Block => [[0x06, 0, 0, verdict]];
const ifEqual = (value: number, block: Block): Block => [[0x15, 0, block.length, value], ...block];
const ifAtLeast = (value: number, block: Block): Block => [[0x35, 0, block.length, value], ...block];
const allowOnly = (...values: number[]): Block => [
  ...values.flatMap((value) => ifEqual(value, returnVerdict(ALLOW))),
  ...returnVerdict(FAIL_WITH_EPERM),
];

export async function startBubblewrap(context: SandboxContext, signal: AbortSignal): Promise<SandboxDriver> {
  const program = requireProgram("bwrap", "bubblewrap", context);
  const wrap = (layout: SandboxLayout): string[] => [program, ...ISOLATION, ...buildMounts(layout)];
  if (context.settings.network) return { program, advice: ADVICE, wrap, isAlive: () => true, close: async () => {} };

  const nsenter = requireProgram("nsenter", "util-linux", context);
  const filter = saveFilter(context.rules.dirs.cache);
  const { holder, pid } = await holdLoopback(program, signal);
  const joinLoopback = [nsenter, `--target=${pid}`, "--user", "--net", "--preserve-credentials"];
  // bubblewrap reads a filter only from a descriptor, and a launcher is given no more than the usual three.
  const openFilter = ["/bin/sh", "-c", 'exec "$@" 3<"$0"', filter];
  return {
    program,
    advice: ADVICE,
    wrap: (layout) => [...openFilter, ...joinLoopback, ...wrap(layout), "--seccomp", "3"],
    isAlive: () => holder.exitCode === null && holder.signalCode === null,
    async close() {
      await holder.stdin.end();
      await holder.exited;
    },
  };
}

function requireProgram(name: string, source: string, context: SandboxContext): string {
  const program = findTrustedProgram(name, context);
  if (program) return program;
  throw new Problem(`${name} is not on PATH. Install the ${source} package, as with \`apt install ${source}\`.`);
}

function saveFilter(cache: string): string {
  const [draft, file] = [join(cache, newId("draft")), join(cache, `sockets-${process.arch}.bpf`)];
  writeFileSync(draft, buildSocketFilter());
  renameSync(draft, file);
  return file;
}

/** Opens a network of only loopback for all scripts to share, so that one can reach a server that another began. */
async function holdLoopback(
  bwrap: string,
  signal: AbortSignal,
): Promise<{ holder: Bun.Subprocess<"pipe", "pipe", "pipe">; pid: number }> {
  const namespaces = ["--die-with-parent", "--unshare-user", "--unshare-net", "--dev-bind", "/", "/"];
  const command = [bwrap, ...namespaces, "/bin/sh", "-c", "echo $$; read -r _"];
  const holder = Bun.spawn(command, { env: {}, cwd: "/", stdio: ["pipe", "pipe", "pipe"], detached: true });
  const deadline = AbortSignal.any([signal, AbortSignal.timeout(START_SECONDS * 1000)]);
  const giveUp = (): void => holder.kill("SIGKILL");
  deadline.addEventListener("abort", giveUp);
  const { value } = await holder.stdout.getReader().read();
  deadline.removeEventListener("abort", giveUp);
  if (!value) throw new Problem(`${(await holder.stderr.text()).trim()}\n${ADVICE}`);
  return { holder, pid: Number(Buffer.from(value).toString()) };
}

function buildMounts({ zones, pinned }: SandboxLayout): string[] {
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
    ...zones.filter(({ path }) => path === "/").flatMap(toMount),
    ...["--dev", "/dev", "--proc", "/proc"],
    ...zones.filter(({ path }) => path !== "/").flatMap(toMount),
    ...hiddenFolders.flatMap(({ path }) => ["--remount-ro", path]),
  ];
}

function toMount({ path, access, isFolder, hindersGit }: Zone): string[] {
  if (access !== "none") return [access === "write" ? "--bind" : "--ro-bind", path, path];
  // These mounts permit no devices, so the file cannot be opened. An empty one would pass for its content.
  if (!isFolder) return ["--ro-bind", "/dev/null", path];
  // In a folder that it can enter, git would take the files for deleted, and commit that.
  return ["--perms", hindersGit ? "0000" : "0111", "--tmpfs", path];
}

/**
 * Builds a BPF program that permits only the sockets which a network namespace confines. A Unix socket is reached
 * through the file system, even a read-only one, and behind it may be Docker, an SSH agent or the desktop.
 */
function buildSocketFilter(): Uint8Array {
  const calls = ARCHITECTURES[process.arch];
  if (!calls) throw new Problem(`Sockets cannot be filtered on ${process.arch}. Use the docker sandbox.`);
  const native = [
    ...load(CALL),
    ...ifAtLeast(X32_CALLS, returnVerdict(FAIL_WITH_EPERM)),
    // A ring opens sockets without a system call.
    ...ifEqual(IO_URING_SETUP, returnVerdict(FAIL_WITH_EPERM)),
    ...ifEqual(calls.socket, [...load(FIRST_ARGUMENT), ...allowOnly(AF_INET, AF_INET6, AF_NETLINK)]),
    // One of a datagram pair can still send to any address.
    ...ifEqual(calls.socketpair, [
      ...load(SECOND_ARGUMENT),
      ...keepBits(SOCK_TYPE_MASK),
      ...allowOnly(SOCK_STREAM, SOCK_SEQPACKET),
    ]),
    ...returnVerdict(ALLOW),
  ];
  const program = [...load(ARCHITECTURE), ...ifEqual(calls.id, native), ...returnVerdict(FAIL_WITH_EPERM)];
  const words = program.flatMap(([code, yes, no, operand]) => [code | (yes << 16) | (no << 24), operand]);
  return new Uint8Array(Uint32Array.from(words).buffer);
}
