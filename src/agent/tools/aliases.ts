// Says what other agents' arguments mean to each of bmo's tools. Their names for the tools are in config/tool-names.ts.
import { isTable } from "../../config/settings.ts";
import { foldName } from "../../config/tool-names.ts";
import { Problem } from "../../core/errors.ts";
import { quoteForShell } from "../../core/format.ts";
import { coerceValue, toBoolean } from "./coerce.ts";
import type { ArgumentDraft } from "./draft.ts";

export interface ConversionContext {
  /** The model called the tool by this name. */
  called: string;
  /** The model is told these sentences along with the result. */
  notices: string[];
}

/** An argument that a tool really has is never touched by `defaults`, `remarks` or `ignored`. */
export interface ArgumentAliases {
  /** This lists the other names of each argument, at any depth. Letter case, `_` and `-` do not count. */
  synonyms?: Record<string, string[]>;
  /** With one of these values, an argument asks for what the tool does anyway. */
  defaults?: Record<string, unknown[]>;
  /** These arguments ask for nothing. */
  remarks?: string[];
  /** The result holds what these arguments ask for, and perhaps more. The model is told that they had no effect. */
  ignored?: string[];
  /** These rewrite the arguments that differ in more than their names. */
  conversions?: ((draft: ArgumentDraft, context: ConversionContext) => void)[];
}

const FOLDER = ["dir", "dir_path", "directory"];
const JOB = { job_id: ["id", "task_id", "bash_id", "shell_id"] };

const EDITING: ArgumentAliases = {
  synonyms: {
    old_string: ["old_str", "old_text", "old"],
    new_string: ["new_str", "new_text", "new"],
    replace_all: ["allow_multiple"],
  },
  defaults: { expected_replacements: [1] },
  remarks: ["instruction"],
};

/** These hold for every tool, unless its own entry names the same argument. */
export const COMMON_ALIASES = {
  synonyms: { file_path: ["path", "file", "filename", "absolute_path", "target_file"], paths: ["path"] },
  remarks: ["description", "explanation", "justification"],
} satisfies ArgumentAliases;

export const ARGUMENT_ALIASES: Record<string, ArgumentAliases> = {
  bash: {
    synonyms: {
      command: ["cmd", "script"],
      cwd: ["workdir", "working_dir", "working_directory", ...FOLDER],
      background: ["run_in_background", "is_background"],
    },
    defaults: {
      tty: [false],
      login: [false],
      shell: ["bash", "/bin/bash"],
      sandbox_permissions: ["use_default"],
      dangerouslyDisableSandbox: [false],
    },
    ignored: ["yield_time_ms", "max_output_tokens", "login"],
    conversions: [joinArgv, convertMilliseconds("timeout")],
  },
  view: {
    synonyms: {
      file_path: [...COMMON_ALIASES.synonyms.file_path, ...FOLDER],
      offset: ["start_line", "line_start"],
    },
    conversions: [convertLineRange, listWorkingFolder],
  },
  search: {
    synonyms: {
      pattern: ["query", "regex"],
      path: ["file_path", ...FOLDER],
      glob: ["include", "include_pattern", "file_pattern"],
    },
    defaults: {
      output_mode: ["content"],
      offset: [0],
      multiline: [false],
      names_only: [false],
      no_ignore: [false],
      case_sensitive: [true],
      respect_git_ignore: [true],
    },
    remarks: ["-n"],
    ignored: ["output_mode", "names_only", "-o", "head_limit", "limit", "total_max_matches", "max_matches_per_file"],
    conversions: [convertNameSearch, convertPatternFlags, convertFileType, convertContext],
  },
  edit: EDITING,
  multiedit: EDITING,
  write: { synonyms: { content: ["contents", "file_text", "text"] } },
  apply_patch: { synonyms: { input: ["patch", "patch_text"] } },
  todos: { synonyms: { todos: ["plan", "items"], content: ["step", "description", "text"] } },
  ask_question: { conversions: [convertQuestions] },
  job_output: { synonyms: { ...JOB, wait: ["timeout"] }, conversions: [convertBlocking, convertMilliseconds("wait")] },
  job_kill: { synonyms: JOB },
  spawn_agent: {
    synonyms: { prompt: ["message", "task"], agent: ["subagent_type", "agent_type"] },
    remarks: ["run_in_background"],
    conversions: [convertSubagent],
  },
  wait_agent: { synonyms: { ids: ["id"] }, conversions: [convertMilliseconds("timeout")] },
  web_fetch: { defaults: { format: ["markdown", "text"] }, ignored: ["prompt"] },
  tool_help: { synonyms: { query: ["name", "tool"] }, ignored: ["max_results", "limit"] },
};

/** These are ripgrep's commonest file types, by their usual extensions. */
const FILE_TYPES: Record<string, string> = {
  c: "*.{c,h}",
  cpp: "*.{cpp,cc,cxx,hpp,hh,hxx,h,inl}",
  go: "*.go",
  java: "*.java",
  js: "*.{js,jsx,mjs,cjs,vue}",
  json: "*.json",
  md: "*.{md,markdown,mdx}",
  py: "*.{py,pyi}",
  ruby: "*.rb",
  rust: "*.rs",
  toml: "*.toml",
  ts: "*.{ts,tsx,mts,cts}",
  yaml: "*.{yaml,yml}",
};

/** Claude Code's `TaskOutput` waits this long unless it is told otherwise. */
const BLOCKING_SECONDS = 30;
const SECONDS_IN_HOUR = 3600;
const SECONDS_IN_DAY = 86_400;

function readCount(given: unknown): number | undefined {
  const value = coerceValue(given, { type: "number" }, "");
  return typeof value === "number" && Number.isInteger(value) && value >= 0 ? value : undefined;
}

function readFlag(given: unknown): boolean | undefined {
  const value = toBoolean(given);
  return typeof value === "boolean" ? value : undefined;
}

/** A time past the tool's limit is in milliseconds, unless it could well be a few hours in seconds. */
function convertMilliseconds(key: string): (draft: ArgumentDraft, context: ConversionContext) => void {
  return (draft, { notices }) => {
    const time = draft.get(key);
    const isTooLong = typeof time === "number" && time > (draft.getSchema(key)?.maximum ?? SECONDS_IN_HOUR);
    if (isTooLong && (time > SECONDS_IN_DAY || (time % 1000 === 0 && time % SECONDS_IN_HOUR !== 0))) {
      draft.set(key, time / 1000);
      notices.push(`${key} is in seconds, and was read as ${time / 1000}.`);
    }
    for (const milliseconds of draft.take(["timeout_ms"], readCount)) draft.add(key, milliseconds / 1000, "timeout_ms");
  };
}

/** Codex's `shell` takes a program and its arguments. For any other tool, a list could also be several commands. */
function joinArgv(draft: ArgumentDraft, { called }: ConversionContext): void {
  const argv = coerceValue(draft.get("command"), { type: "array" }, "command");
  if (!Array.isArray(argv) || !argv.every((word) => typeof word === "string")) return;
  const [program = "", flag = "", script] = argv;
  const quote = (word: string): string => (/^[\w./:,+-]+$/.test(word) ? word : quoteForShell(word));
  if (argv.length === 3 && /^(\/bin\/)?(ba)?sh$/.test(program) && /^-l?c$/.test(flag)) draft.set("command", script);
  else if (called === "shell" && !/\s/.test(program)) draft.set("command", argv.map(quote).join(" "));
}

/** The last line is included, and -1 stands for the end of the file. */
function convertLineRange(draft: ArgumentDraft): void {
  const readLast = (value: unknown): number | undefined => (String(value) === "-1" ? Infinity : readCount(value));
  const ends = draft.take(["view_range"], (given) => {
    const range = coerceValue(given, { type: "array" }, "");
    if (!Array.isArray(range) || range.length !== 2) return undefined;
    draft.add("offset", range[0], "view_range");
    return readLast(range[1]);
  });
  for (const last of [...ends, ...draft.take(["end_line", "line_end"], readLast)]) {
    const first = Number(draft.get("offset")) || 1;
    if (last < first) throw new Problem(`the range ends at line ${last}, before it begins at line ${first}.`);
    if (last < Infinity) draft.add("limit", last - first + 1, "the last line");
  }
}

function listWorkingFolder(draft: ArgumentDraft, { called }: ConversionContext): void {
  if (foldName(called).startsWith("list")) draft.set("file_path", draft.get("file_path") ?? ".");
}

/** To the tools that find files by name, `pattern` is a glob. */
function convertNameSearch(draft: ArgumentDraft, { called }: ConversionContext): void {
  const pattern = draft.get("pattern");
  if (pattern === undefined || !["glob", "find"].includes(foldName(called))) return;
  draft.add("glob", pattern, "pattern");
  draft.set("pattern", undefined);
}

function convertPatternFlags(draft: ArgumentDraft): void {
  const pattern = draft.get("pattern");
  if (typeof pattern !== "string" || pattern === "") return;
  draft.take(["multiline"], (value) => {
    if (readFlag(value)) throw new Problem("multiline is not an argument. Write \\n in pattern to match across lines.");
  });
  const isLiteral = draft.take(["literal", "fixed_strings", "-F"], readFlag).includes(true);
  const ignoresCase = [
    ...draft.take(["-i", "ignore_case", "case_insensitive"], readFlag),
    ...draft.take(["case_sensitive"], readFlag).map((isSensitive) => !isSensitive),
  ];
  if (new Set(ignoresCase).size > 1) throw new Problem("its arguments disagree on letter case. Use (?i) in pattern.");
  const source = isLiteral ? pattern.replace(/[\\.+*?()|[\]{}^$]/g, "\\$&") : pattern;
  draft.set("pattern", ignoresCase[0] ? `(?i)${source}` : source);
}

function convertFileType(draft: ArgumentDraft): void {
  const toGlob = (type: unknown): string | undefined => Object.entries(FILE_TYPES).find(([key]) => key === type)?.[1];
  for (const glob of draft.take(["type"], toGlob)) draft.add("glob", glob, "type");
}

/** `context` counts lines on both sides, so the largest number covers all that was asked for. */
function convertContext(draft: ArgumentDraft): void {
  if (!draft.accepts("context")) return;
  const counts = draft.take(["-A", "-B", "-C", "after", "before", "context_lines"], readCount);
  if (counts.length > 0) draft.set("context", Math.max(...counts, readCount(draft.get("context")) ?? 0));
}

/** Other agents send a list of questions, whose options each have a label and a description. */
function convertQuestions(draft: ArgumentDraft): void {
  draft.take(["questions"], (given) => {
    const questions = coerceValue(given, { type: "array", items: { type: "object" } }, "");
    if (!Array.isArray(questions) || !isTable(questions[0])) return undefined;
    if (questions.length > 1)
      throw new Problem("it takes one question. Make a call for each, with question and options.");
    for (const key of ["question", "options"]) if (questions[0][key]) draft.add(key, questions[0][key], "questions");
    return true;
  });
  const options = draft.get("options");
  const toText = (option: unknown): unknown =>
    isTable(option) && option.label ? [option.label, option.description].filter(Boolean).join(": ") : option;
  if (Array.isArray(options)) draft.set("options", options.map(toText));
}

function convertBlocking(draft: ArgumentDraft): void {
  for (const blocks of draft.take(["block"], readFlag)) {
    draft.set("wait", blocks ? (draft.get("wait") ?? BLOCKING_SECONDS) : undefined);
  }
}

function convertSubagent(draft: ArgumentDraft): void {
  if (draft.get("agent") === "general-purpose") draft.set("agent", undefined);
  const asksForWorktree = draft.take(["isolation"], (value) => value === "worktree" || undefined).length > 0;
  if (asksForWorktree) draft.add("worktree", true, "isolation");
}
