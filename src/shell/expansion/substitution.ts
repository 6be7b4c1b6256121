// This file runs command substitutions, `$(...)`, and process substitutions, `<(...)` and `>(...)`.
import { constants } from "node:fs";
import type { CommandExpansionPart, ProcessSubstitutionPart, Redirect } from "unbash";
import { runStatements } from "../execution/commands.ts";
import { expandRedirectTarget, openFile } from "../execution/redirections.ts";
import { runText } from "../execution/script.ts";
import { forkShell, startSubshell } from "../execution/subshell.ts";
import { createTemporaryFile, describeSystemError, toForwardSlashes } from "../io/files.ts";
import { type IoChannel, SIGPIPE } from "../io/system.ts";
import { ShellError } from "../state/flow.ts";
import { ShellJob } from "../state/processes.ts";
import type { ShellState } from "../state/shell.ts";
import { toBytes } from "../text/bytes.ts";

const MAX_CAPTURED_BYTES = 128 * 1024 * 1024;
const FIRST_SUBSTITUTED_FD = 63;

/** Reads a channel to its end, and releases it. */
export async function readChannel(shell: ShellState, channel: IoChannel): Promise<string> {
  let chunk = Buffer.allocUnsafe(1024);
  let text = "";
  try {
    for (;;) {
      const count = await channel.read(chunk, shell.task.signal);
      if (count === 0) return text;
      text += chunk.toString("latin1", 0, count);
      if (text.length > MAX_CAPTURED_BYTES) {
        throw new ShellError(`more than ${MAX_CAPTURED_BYTES} bytes cannot be held in memory; use a pipe or a file`);
      }
      if (count === chunk.length && count < 64 * 1024) chunk = Buffer.allocUnsafe(64 * 1024);
    }
  } catch (error) {
    throw error instanceof ShellError ? error : new ShellError(`read error: ${describeSystemError(error)}`);
  } finally {
    channel.release();
  }
}

/** Runs `$(...)` or backticks, and returns the output. */
export async function substituteCommand(shell: ShellState, part: CommandExpansionPart): Promise<string> {
  if (part.text.startsWith("${")) throw new ShellError(`${part.text}: bad substitution`);
  const redirect = findSoleInput(part);
  const { output, status } = await (redirect ? readRedirect(shell, redirect) : captureOutput(shell, part));
  shell.status = status;
  shell.substitutionStatus = status;
  if (output.includes("\0")) await shell.warn("warning: command substitution: ignored null byte in input");
  const text = output.replaceAll("\0", "");
  let end = text.length;
  while (text[end - 1] === "\n") end--;
  return text.slice(0, end);
}

/** Finds the redirection in `$(<file)`. */
function findSoleInput({ script }: CommandExpansionPart): Redirect | undefined {
  const command = script?.commands.length === 1 && !script.errors?.length ? script.commands[0]?.command : undefined;
  const only =
    command?.type === "Command" && !command.name && command.prefix.length === 1 ? command.prefix[0] : undefined;
  return only?.type === "Redirect" && only.operator === "<" && !only.descriptor ? only : undefined;
}

async function readRedirect(shell: ShellState, redirect: Redirect): Promise<{ output: string; status: number }> {
  try {
    const channel = await openFile(shell, await expandRedirectTarget(shell, redirect), constants.O_RDONLY);
    return { output: await readChannel(shell, channel), status: 0 };
  } catch (error) {
    if (!(error instanceof ShellError)) throw error;
    await shell.warn(error.message);
    return { output: "", status: 1 };
  }
}

async function captureOutput(
  shell: ShellState,
  part: CommandExpansionPart,
): Promise<{ output: string; status: number }> {
  const { child, run } = forkSubstitution(shell, part);
  const [reader, writer] = shell.system.pipe();
  child.descriptors.set(1, writer);
  if (!shell.options.has("inherit_errexit")) child.options.delete("errexit");
  const ended = startSubshell(child, run);
  const reading = readChannel(shell, reader).catch((error) => {
    child.task.kill(SIGPIPE);
    throw error;
  });
  const [output, { status }] = await shell.task.waitFor([child.task], Promise.all([reading, ended]));
  return { output, status };
}

/** Backticks are parsed only when they run, and so is anything that an alias may change or that has errors. */
function forkSubstitution(
  shell: ShellState,
  { script, text }: CommandExpansionPart | ProcessSubstitutionPart,
): { child: ShellState; run(): Promise<number> } {
  const isBackticks = text.startsWith("`");
  const statements = isBackticks || shell.aliases.size > 0 || script?.errors?.length ? undefined : script?.commands;
  const child = forkShell(shell, statements?.at(-1));
  child.traceDepth++;
  const source = script?.source ?? text.slice(isBackticks ? 1 : 2, -1);
  return { child, run: () => (statements ? runStatements(child, statements) : runText(child, source, child.line)) };
}

/** Starts `<(...)` or `>(...)`, and returns the path to use. */
export async function substituteProcess(shell: ShellState, part: ProcessSubstitutionPart): Promise<string> {
  if (!shell.system.hasDevFd) return substituteThroughFile(shell, part);
  const { child, run } = forkSubstitution(shell, part);
  const [reader, writer] = shell.system.pipe();
  child.parentTraps = undefined;
  const [own, theirs] = part.operator === "<" ? [reader, writer] : [writer, reader];
  child.descriptors.set(part.operator === "<" ? 1 : 0, theirs);
  shell.lastJob = new ShellJob(0, undefined, child.task, startSubshell(child, run), shell.system);
  shell.lastSubstitution = shell.lastJob;

  const highest = shell.descriptors.findFree(FIRST_SUBSTITUTED_FD, -1);
  const fd = highest >= 10 ? highest : shell.descriptors.findFree(FIRST_SUBSTITUTED_FD, 1);
  shell.descriptors.set(fd, own);
  shell.afterCommand.push(() => {
    if (shell.descriptors.get(fd) === own) shell.descriptors.set(fd, undefined);
  });
  return `/dev/fd/${fd}`;
}

/** Without `/dev/fd`, a writer runs before the command and a reader after it. */
async function substituteThroughFile(shell: ShellState, part: ProcessSubstitutionPart): Promise<string> {
  const file = createTemporaryFile();
  const path = toForwardSlashes(toBytes(file.path));
  const { child, run } = forkSubstitution(shell, part);
  const isWriter = part.operator === "<";
  child.descriptors.set(
    isWriter ? 1 : 0,
    await shell.system.open(path, isWriter ? constants.O_WRONLY : constants.O_RDONLY, 0),
  );
  shell.host.temporaryPipeFiles.add(path);
  shell.afterCommand.push(async () => {
    if (!isWriter) await startSubshell(child, run);
    shell.host.temporaryPipeFiles.delete(path);
    file.remove();
  });
  if (isWriter) await shell.task.waitFor([child.task], startSubshell(child, run));
  return path;
}
