import { hostname, userInfo } from "node:os";
import { basename } from "node:path";
import type { ShellState } from "../state/shell.ts";
import { toBytes } from "../text/bytes.ts";
import { formatTime } from "../text/time.ts";
import { abbreviateHome } from "./tilde.ts";
import { expandText } from "./words.ts";

const FIXED: Record<string, string> = {
  a: "\x07",
  e: "\x1b",
  n: "\n",
  r: "\r",
  "\\": "\\",
  "[": "",
  "]": "",
  "!": "1",
  "#": "1",
  l: "tty",
  v: "5.2",
  V: "5.2.15",
};

const TIME_FORMATS: Record<string, string> = { d: "%a %b %d", t: "%T", T: "%I:%M:%S", "@": "%I:%M %p", A: "%H:%M" };

/** Expands a prompt string, as `$PS4` and `${name@P}` do. */
export async function expandPrompt(shell: ShellState, prompt: string): Promise<string> {
  const expands = shell.options.has("promptvars");
  const decoded = prompt.replace(/\\([0-7]{3}|[0-7]{1,2}$|D\{[^}]*\}?|.)/gs, (whole, code: string) => {
    if (/^[0-7]/.test(code)) return String.fromCharCode(Number.parseInt(code, 8) & 0xff);
    const fact = factFor(shell, code);
    if (fact === undefined) return FIXED[code] ?? whole;
    return expands ? fact.replace(/[$`\\]/g, "\\$&") : fact;
  });
  return expands ? shell.indirectly(() => expandText(shell, decoded)) : decoded;
}

function factFor(shell: ShellState, code: string): string | undefined {
  const format = code.startsWith("D{") ? code.slice(2).replace(/\}$/, "") || "%X" : TIME_FORMATS[code];
  if (format !== undefined) return formatTime(format, Date.now(), shell.variables.exported().TZ);
  const folder = abbreviateHome(shell, shell.variables.text("PWD") ?? shell.logicalCwd);
  const facts: Record<string, () => string | undefined> = {
    $: () => (process.geteuid?.() === 0 ? "#" : "$"),
    h: () => toBytes(hostname()).split(".")[0],
    H: () => toBytes(hostname()),
    j: () => String(shell.jobs.length),
    s: () => basename(shell.name),
    u: () => toBytes(userInfo().username),
    w: () => folder,
    W: () => basename(folder) || folder,
  };
  return facts[code]?.();
}
