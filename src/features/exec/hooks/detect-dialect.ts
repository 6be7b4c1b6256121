// Works out whether a hook expects bmo's names for tools or Claude Code's.
import { readdirSync, readFileSync, statSync } from "node:fs";
import { basename, dirname, parse, resolve } from "node:path";
import { getClaudeNames, isClaudeName } from "../../../config/tool-names.ts";
import { tryOrUndefined } from "../../../core/errors.ts";
import type { HookHost } from "./run-hook.ts";
import { type Hook, isFromClaudeCode } from "./settings.ts";

type Dialect = "bmo" | "claude" | "unknown";

interface Script {
  path: string;
  text: string;
}

const MAX_SCRIPT_BYTES = 256 * 1024;
const SCRIPT_NAME = /\.((ba|z)?sh|py|[cm]?[jt]s|rb|pl|php|lua|ps1|jq|awk)$/i;
/** This matches a word that a value is compared with: in quotes, among alternatives, or in a shell's test. */
const COMPARED = /(?<=["'`|/(^]|\bin |= |^[ \t]*)(?<!\w\/)\w+(?=["'`|/)]|\$|\\"| \])/gm;
const COMMENT = /^\s*(#|\/\/).*/gm;
/** On a line that starts a program, `"bash"` names a shell and no tool. */
const STARTS_PROGRAM = /^.*\b(subprocess|spawn|exec|system|popen)\w*[.(].*/gim;
const LOADS_FILE = /^.*\b(import|require\w*|source|open|load\w*|readFile\w*|read_text)\b.*|^\s*\. .*/gm;
/** These commands do only what their words say. */
const PLAIN_COMMAND =
  /^(cat|tee|jq|e?grep|echo|printf|test|\[\[?|exit|true|false|:|touch|sleep|date|mkdir|cd|read|head|tail|cut|tr|wc|fi|done|\d*)$/;

const dialectsByHook = new WeakMap<Hook, Dialect>();

/** Finds out which names for tools a hook expects, from its command and the scripts that this names. */
export function detectDialect(hook: Hook, host: HookHost): Dialect {
  return dialectsByHook.getOrInsertComputed(hook, () => {
    if (isFromClaudeCode(hook)) return "claude";
    if (hook.matcher && hook.matcher !== ".*") return "bmo";
    // A launcher such as `npx` may hold these words too, but it never looks at a call.
    const scripts = readScripts(hook.command, host).filter(({ text }) => text.includes("tool_name"));
    if (scripts.some(loadsNeighbour)) return "unknown";
    const code = [hook.command, ...scripts.map(({ text }) => text)].join("\n").replace(COMMENT, "");
    const words = code.replace(STARTS_PROGRAM, (line) => line.replace(/\bbash\b/g, "")).match(COMPARED) ?? [];
    const [hasTheirs, hasOurs] = [words.some(isClaudeName), words.some((word) => getClaudeNames(word).length > 0)];
    if (hasTheirs !== hasOurs) return hasTheirs ? "claude" : "bmo";
    const mayHaveTheirs = hasTheirs || hook.command.split(/\W/).some(isClaudeName) || !isPlain(hook.command);
    return mayHaveTheirs ? "unknown" : "bmo";
  });
}

function readScripts(command: string, { cwd, env }: HookHost): Script[] {
  const words = command.match(/(?:"[^"]*"|'[^']*'|[^\s"';&|<>()])+/g) ?? [];
  return words.flatMap((word) => {
    const name = word
      .replace(/^~(?=\/)/, "$HOME")
      .replace(/\$\{?(\w+)\}?|["']/g, (_, variable = "") => env[variable] ?? "");
    try {
      const path = Bun.which(name, { PATH: env.PATH, cwd }) ?? resolve(cwd, name);
      const status = statSync(path);
      const text = status.isFile() && status.size <= MAX_SCRIPT_BYTES ? readFileSync(path, "latin1") : "";
      // A log that the hook writes to holds names too.
      return text.startsWith("#!") || SCRIPT_NAME.test(path) ? [{ path, text }] : [];
    } catch {
      return [];
    }
  });
}

/** Says whether a script loads a file beside it, where the names that it compares may be. */
function loadsNeighbour({ path, text }: Script): boolean {
  const named = new Set(
    text
      .replace(COMMENT, "")
      .match(LOADS_FILE)
      ?.join(" ")
      .match(/[\w-]+/g),
  );
  const neighbours = (tryOrUndefined(() => readdirSync(dirname(path))) ?? []).filter((name) => name !== basename(path));
  return neighbours.some((name) => named.has(parse(name).name) && !/\.(log|jsonl)$/.test(name));
}

/** Tells whether a command shows all that it does: it runs no other program, and takes no patterns from a file. */
function isPlain(command: string): boolean {
  const bare = command.replace(/'[^']*'|"[^"`(]*"/g, "QUOTED");
  const programs = bare.split(/[;&|\n(){}`]/).map((part) => /^(?:\s|(?:if|then|else|!) )*(\S*)/.exec(part)?.[1] ?? "");
  return programs.every((program) => PLAIN_COMMAND.test(program)) && !/(grep|jq)[^;&|\n]* -(\w*f|-f)/.test(bare);
}
