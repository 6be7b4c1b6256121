import { appendFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Problem } from "../../src/core/errors.ts";
import type { Step, Task } from "./task.ts";

/** In the repository itself, so that the agent can commit whatever the user's own settings are. */
const GIT_CONFIG = `[user]
name = Eval
email = eval@example.invalid
[commit]
gpgsign = false
[core]
autocrlf = false
hooksPath = .git/hooks
`;

/** Without the variables that would point git at another repository, as they do inside a git hook. */
export function cleanEnvironment(): Record<string, string> {
  const entries = Object.entries(process.env);
  return Object.fromEntries(
    entries.flatMap(([name, value]) => (name.startsWith("GIT_") || value === undefined ? [] : [[name, value]])),
  );
}

/** Makes the task's project, as a git repository, in a new folder. */
export async function buildProject(task: Task, folder: string): Promise<void> {
  mkdirSync(folder, { recursive: true });
  await runScript("git init -q --template= --initial-branch=main", folder);
  appendFileSync(join(folder, ".git/config"), GIT_CONFIG);
  writeFile(join(folder, ".git/info/exclude"), "__pycache__/\n/.bmo.toml\n");
  await applySteps(task.project, folder);
  await runScript('git add -A && git commit -qm "Start the project"', folder);
  await applySteps(task.setup, folder);
}

/** Returns what the steps give as the agent's answer. */
export async function applySteps(steps: Step[], folder: string): Promise<string> {
  let answer = "";
  for (const { language, path, text } of steps) {
    if (path && language === "diff") edit(join(folder, path), text);
    else if (path) writeFile(join(folder, path), text);
    else if (language === "sh") await runScript(text, folder);
    else if (language === "answer") answer = text;
    else throw new Problem(`A task's \`${language}\` block needs a path after the language.`);
  }
  return answer;
}

function writeFile(path: string, text: string): void {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
}

/** Each hunk replaces one piece of text, which need not be whole lines. */
function edit(path: string, diff: string): void {
  let content = readFileSync(path, "utf8");
  for (const hunk of diff.split(/^@@\n/m)) {
    const lines = hunk.slice(0, -1).split("\n");
    const without = (mark: string): string =>
      lines.flatMap((line) => (line.startsWith(mark) ? [] : line.slice(1))).join("\n");
    const pieces = content.split(without("+"));
    if (pieces.length !== 2) throw new Problem(`This hunk must match ${path} exactly once:\n${hunk}`);
    content = pieces.join(without("-"));
  }
  writeFileSync(path, content);
}

export async function runScript(script: string, cwd: string): Promise<void> {
  const env = { ...cleanEnvironment(), GIT_CONFIG_GLOBAL: "/dev/null", GIT_CONFIG_NOSYSTEM: "1" };
  const shell = Bun.spawn(["sh", "-ec", script], { cwd, env, stdout: "ignore", stderr: "pipe", timeout: 60_000 });
  const [code, stderr] = await Promise.all([shell.exited, shell.stderr.text()]);
  if (code !== 0) throw new Problem(`A task's script failed:\n${script.trim()}\n${stderr.trim()}`);
}
