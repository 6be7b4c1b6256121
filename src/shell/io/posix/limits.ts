import { ownCommand } from "../../../config/executable.ts";
import { LIMITED_OPTION } from "../../role.ts";
import { toBytes } from "../../text/bytes.ts";
import { systemError } from "../channel.ts";
import { absolutePath, isPlainScript } from "../files.ts";
import type { Launch, Limit } from "../system.ts";
import { cString, F_SETFD, fcntl, isLinux, libc, SIG_DFL, SIG_IGN } from "./libc.ts";
import { cStrings, IGNORED_BY_BUN } from "./spawn.ts";

/** `ulimit`'s letters, each at the number of its resource. */
const RESOURCES = isLinux ? "tfdscmunlvxiqerR" : "tfdscvlun";
const UNLIMITED = isLinux ? 2n ** 64n - 1n : 2n ** 63n - 1n;

interface Order extends Pick<Launch, "path" | "env" | "ignoredSignals"> {
  limits: [resource: number, soft: string, hard: string][];
  fds: number[];
}

export function readLimit(letter: string): Limit | undefined {
  const pair = new BigUint64Array(2);
  if (!RESOURCES.includes(letter) || libc.getrlimit(RESOURCES.indexOf(letter), pair) !== 0) return undefined;
  const [soft = 0n, hard = 0n] = pair;
  return { soft: soft === UNLIMITED ? "unlimited" : soft, hard: hard === UNLIMITED ? "unlimited" : hard };
}

/**
 * Limits cannot be given to `posix_spawn`, and lowering this process's own would outlast the subshell that asked.
 * So a limited program starts as another bmo, which sets them and becomes that program.
 */
export function throughLimiter(launch: Launch): Launch {
  if (isPlainScript(absolutePath(launch.cwd, launch.path))) throw systemError("ENOEXEC");
  const amount = (value: Limit["soft"]): string => String(value === "unlimited" ? UNLIMITED : value);
  const { path, argv, env, ignoredSignals } = launch;
  const order: Order = { path, env, ignoredSignals, limits: [], fds: [...launch.descriptors.keys()] };
  for (const [letter, { soft, hard }] of launch.limits) {
    order.limits.push([RESOURCES.indexOf(letter), amount(soft), amount(hard)]);
  }
  // The order holds the environment, which other users could read if it were an argument.
  const command = [...ownCommand(), "shell", LIMITED_OPTION, ...argv].map(toBytes);
  return { ...launch, path: command[0] ?? "", argv: command, env: { ORDER: toBytes(JSON.stringify(order)) } };
}

/** Returns only if the program could not be started. */
export function becomeLimitedProgram(argv: string[]): number {
  const order: Order = JSON.parse(process.env.ORDER ?? "");
  const env = cStrings(Object.entries(order.env).map(([name, value]) => `${name}=${value}`));
  const [path, args] = [cString(order.path), cStrings(argv)];
  for (const fd of order.fds) fcntl(fd, F_SETFD, 0);
  for (const signal of IGNORED_BY_BUN) libc.signal(signal, SIG_DFL);
  for (const signal of order.ignoredSignals) libc.signal(signal, SIG_IGN);
  for (const [resource, soft, hard] of order.limits) {
    libc.setrlimit(resource, BigUint64Array.of(BigInt(soft), BigInt(hard)));
  }
  libc.execve(path, args, env);
  console.error(`${argv[0]}: cannot be started under the limits that ulimit set`);
  return 126;
}
