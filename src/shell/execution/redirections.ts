// This file applies a command's redirections, and opens the files that a script names once the judge has allowed them.
import { isUtf8 } from "node:buffer";
import { constants } from "node:fs";
import type { Redirect, RedirectDescriptor, Redirection } from "unbash";
import { resolveParameter } from "../expansion/parameter.ts";
import { expandHereDocument, expandString, expandWords } from "../expansion/words.ts";
import { describeSystemError, parseDescriptorPath, tryLstat, tryStat } from "../io/files.ts";
import type { IoChannel } from "../io/system.ts";
import { assignNamed } from "../state/assignment.ts";
import { ShellError } from "../state/flow.ts";
import type { ShellState } from "../state/shell.ts";
import { parseReference } from "../syntax/words.ts";
import { isAscii, toBuffer, toText } from "../text/bytes.ts";

const { O_APPEND, O_CREAT, O_RDONLY, O_RDWR, O_TRUNC, O_WRONLY } = constants;

const FIRST_NAMED_FD = 10;
const MAX_FD = 1023;

const OVERWRITE = O_WRONLY | O_CREAT | O_TRUNC;
const APPEND = O_WRONLY | O_CREAT | O_APPEND;
const OPEN_FLAGS: Record<string, number> = { "<": O_RDONLY, "<>": O_RDWR | O_CREAT, ">>": APPEND, "&>>": APPEND };

/** This error fails only the command, whereas an error in an expansion ends more. */
class RedirectionError extends ShellError {}

interface RedirectionOptions {
  /** This says whether the redirections stay in force afterwards. */
  keep?: boolean;
  /** Bash makes a program's redirections after it has forked, so no error or assignment in them can reach the shell. */
  isForProgram?: boolean;
}

const MAX_PATH_LENGTH = 4096;

/** Runs `action` with the redirections in force. Returns undefined if one of them fails. */
export async function withRedirections(
  shell: ShellState,
  nodes: readonly Redirection[],
  options: RedirectionOptions,
  action: () => Promise<number>,
): Promise<number | undefined> {
  if (nodes.length === 0) return action();
  const run = (): Promise<number | undefined> => applyAndRun(shell, nodes, options, action);
  return options.isForProgram && !options.keep ? shell.variables.withRollback(run) : run();
}

async function applyAndRun(
  shell: ShellState,
  nodes: readonly Redirection[],
  { keep = false, isForProgram = false }: RedirectionOptions,
  action: () => Promise<number>,
): Promise<number | undefined> {
  if (!keep) shell.descriptors.save();
  try {
    try {
      for (const node of nodes) await new Redirector(shell, keep, isForProgram).apply(node);
    } catch (error) {
      if (!(error instanceof RedirectionError || (isForProgram && error instanceof ShellError))) throw error;
      await shell.warn(error.message);
      return undefined;
    }
    return await action();
  } finally {
    if (!keep) shell.descriptors.restore();
  }
}

export async function expandRedirectTarget(shell: ShellState, { target }: Redirect): Promise<string> {
  const [name, ...others] = await expandWords(shell, target ? [target] : []);
  if (name === undefined || others.length > 0) throw new RedirectionError(`${target?.text}: ambiguous redirect`);
  return name;
}

/** This is the one place where a script opens a file, and so where the judge is asked about it. */
export async function openFile(shell: ShellState, name: string, flags: number): Promise<IoChannel> {
  const path = shell.resolvePath(name);
  if (/^\/dev\/(tcp|udp)\//.test(path))
    throw new RedirectionError(`${name}: ${path.slice(0, 8)} is not supported by bmo's shell`);
  const fd = parseDescriptorPath(path);
  const own = fd === undefined ? undefined : shell.descriptors.get(fd);
  if (own) return own.retain();
  if (fd !== undefined || path === "") throw new RedirectionError(`${name}: No such file or directory`);
  if (path !== "/dev/null" && !shell.host.temporaryPipeFiles.has(path)) {
    assertJudgeable(shell, [path]);
    if (!(flags & O_WRONLY)) await shell.authorize({ kind: "read", path: toText(path) });
    if (flags !== O_RDONLY)
      await shell.authorize({ kind: "write", path: toText(path), truncates: (flags & O_TRUNC) !== 0 });
  }
  try {
    return await shell.system.open(path, flags, shell.umask, shell.task.signal);
  } catch (error) {
    throw new RedirectionError(`${name}: ${describeSystemError(error)}`);
  }
}

class Redirector {
  constructor(
    private readonly shell: ShellState,
    private readonly keep: boolean,
    private readonly isForProgram: boolean,
  ) {}

  async apply(node: Redirection): Promise<void> {
    const { shell } = this;
    if (node.type === "HereDoc") return this.install(node, this.pipeText(await expandHereDocument(shell, node)));
    if (node.type === "HereString") {
      return this.install(node, this.pipeText(`${node.target ? await expandString(shell, node.target) : ""}\n`));
    }
    const target = await expandRedirectTarget(shell, node);
    const duplicates = node.operator.endsWith("&");
    if (duplicates && target === "-") return this.set(await this.findFdToClose(node), undefined);
    if (duplicates && /^\d+-?$/.test(target)) return this.duplicate(node, target);
    if (duplicates && (node.operator === "<&" || getFixedFd(node) !== 1))
      throw new RedirectionError(`${target}: ambiguous redirect`);

    const flags = OPEN_FLAGS[node.operator] ?? OVERWRITE;
    const isProtected = flags === OVERWRITE && node.operator !== ">|" && shell.options.has("noclobber");
    if (isProtected && wouldClobber(shell.resolvePath(target)))
      throw new RedirectionError(`${target}: cannot overwrite existing file`);
    const channel = await openFile(shell, target, flags);
    if (node.operator.includes("&")) this.set(2, channel.retain());
    await this.install(node, channel);
  }

  private async duplicate(node: Redirect, target: string): Promise<void> {
    const source = Number.parseInt(target, 10);
    if (source === getFixedFd(node)) return;
    const channel = this.shell.descriptors.get(source);
    if (!channel) throw new RedirectionError(`${source}: Bad file descriptor`);
    const displaces = this.shell.descriptors.get(getFixedFd(node) ?? -1) !== undefined;
    await this.install(node, channel.retain());
    if (!target.endsWith("-")) return;
    // Bash brings a moved descriptor back only if it has displaced another.
    if (displaces || this.isForProgram) this.set(source, undefined);
    else this.shell.descriptors.set(source, undefined);
  }

  /**
   * Puts `channel` in place, and takes over one reference to it. A descriptor that is named by `{variable}` outlasts
   * the command.
   */
  private async install(node: Redirection, channel: IoChannel): Promise<void> {
    const { shell } = this;
    const fd = getFixedFd(node) ?? shell.descriptors.findFree(FIRST_NAMED_FD, 1);
    try {
      if (fd > MAX_FD) throw new RedirectionError(`${fd}: Bad file descriptor`);
      if (isNamed(node.descriptor)) await assignNamed(shell, node.descriptor.name, String(fd));
    } catch (error) {
      channel.release();
      throw error instanceof ShellError ? new RedirectionError(error.message) : error;
    }
    if (isNamed(node.descriptor) && !this.isForProgram && !shell.options.has("varredir_close"))
      shell.descriptors.set(fd, channel);
    else this.set(fd, channel);
  }

  private async findFdToClose(node: Redirect): Promise<number> {
    if (!isNamed(node.descriptor)) return getFixedFd(node) ?? 0;
    const reference = parseReference(node.descriptor.name);
    const value = reference && (await resolveParameter(this.shell, reference.name, reference.subscript)).value;
    if (!/^\d+$/.test(String(value))) throw new RedirectionError(`${node.descriptor.name}: ambiguous redirect`);
    return Number(value);
  }

  private set(fd: number, channel: IoChannel | undefined): void {
    if (this.keep) this.shell.descriptors.set(fd, channel);
    else this.shell.descriptors.setTemporarily(fd, channel);
  }

  /**
   * Returns a pipe that yields the text. What does not fit in it follows as it is read, and a reader that stops early
   * is no error.
   */
  private pipeText(text: string): IoChannel {
    const [reader, writer] = this.shell.system.pipe();
    const close = (): void => writer.release();
    this.shell.host.keepAliveFor(writer.write(toBuffer(text)).then(close, close));
    return reader;
  }
}

/** Under `noclobber` a device may be written to, but not a file, nor a link that leads nowhere. */
function wouldClobber(path: string): boolean {
  return tryStat(path)?.isFile() ?? tryLstat(path) !== undefined;
}

function isNamed(descriptor: RedirectDescriptor | undefined): descriptor is RedirectDescriptor & { name: string } {
  return descriptor?.type === "FileDescriptorVariable";
}

function getFixedFd({ descriptor, operator }: Redirection): number | undefined {
  if (descriptor) return descriptor.type === "FileDescriptor" ? descriptor.value : undefined;
  return operator.startsWith("<") ? 0 : 1;
}

/**
 * Throws if policy could not see where a path leads. The judge gets text, in which a name that is not UTF-8 no longer
 * leads to its file. For a plain file that is harmless, since its folder decides. Behind a link or folder of such a
 * name, the judge would be blind.
 */
export function assertJudgeable(shell: ShellState, words: string[]): void {
  if (!shell.host.judge) return;
  const hidden = words.flatMap(listPossiblePaths).find((path) => isBehindNonUtf8Name(shell.resolvePath(path)));
  if (hidden === undefined) return;
  throw new ShellError(
    `${hidden}: policy cannot see through a link or folder whose name is not UTF-8; ask the user to rename it`,
  );
}

/** An argument can be a path, or hold one as `--file=PATH` and `-fPATH` do. */
function listPossiblePaths(word: string): string[] {
  if (isAscii(word) || word.length > MAX_PATH_LENGTH) return [];
  const optionLength = /^-\w+/.exec(word)?.[0].length ?? 0;
  const afterOption = Array.from({ length: optionLength }, (_, index) => word.slice(index + 1));
  return [word, word.slice(word.indexOf("=") + 1), ...afterOption];
}

function isBehindNonUtf8Name(path: string): boolean {
  const names = path.split("/");
  const odd = names.findIndex((name) => !isUtf8(toBuffer(name)));
  const stat = odd < 0 ? undefined : tryLstat(names.slice(0, odd + 1).join("/"));
  return stat !== undefined && (stat.isDirectory() || stat.isSymbolicLink());
}
