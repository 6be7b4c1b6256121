import { systemError } from "../channel.ts";

const CMD_SPECIAL = /[()[\]%!^"`<>&|;, *?]/g;

/** A batch file is run by cmd.exe, which would take an argument's `&` or `%` as its own unless each is escaped. */
export function windowsCommand(path: string, args: string[]): { command: string[]; windowsVerbatimArguments?: true } {
  if (!/\.(cmd|bat)$/i.test(path)) return { command: [path, ...args] };
  if (args.some((argument) => /[\r\n]/.test(argument))) throw systemError("EINVAL");
  // Arguments are read twice: on this command line, and again where the batch file passes on `%*`.
  const line = [escapeForCmd(path), ...args.map((argument) => escapeForCmd(escapeForCmd(quoteArgument(argument))))];
  const command = [process.env.ComSpec ?? "cmd.exe", "/d", "/s", "/c", `"${line.join(" ")}"`];
  return { command, windowsVerbatimArguments: true };
}

function quoteArgument(argument: string): string {
  return `"${argument.replace(/(\\*)("|$)/g, (_whole, slashes, quote) => slashes + slashes + (quote && '\\"'))}"`;
}

function escapeForCmd(text: string): string {
  return text.replace(CMD_SPECIAL, "^$&");
}
