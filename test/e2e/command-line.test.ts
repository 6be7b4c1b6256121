import { describe, expect, test } from "bun:test";
import { chmodSync, existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { openProject } from "../../src/app.ts";
import { bash, call, DONE, setUp, until } from "../support/bmo.ts";
import { lacks } from "../support/programs.ts";
import { scratch, writeTree } from "../support/scratch.ts";
import { openTerminal } from "../support/terminal.ts";

const operations = openProject({ folder: scratch(), env: { HOME: scratch() }, withoutConfig: true }).operations.filter(
  ({ names }) => names.cli && !names.cli.includes(" --"),
);
const wordsOf = ({ names }) => names.cli.replace(/ [<[].*/, "");

/** Each case gives what is typed before Tab, and what the line then holds. */
const CASES = [
  ["bmo sess", "bmo session"],
  ["bmo session li", "bmo session list"],
  ["bmo workstream p", "bmo workstream proposals"],
  ["bmo workstream proposals ap", "bmo workstream proposals apply"],
  ["bmo memory se", "bmo memory search"],
  ["bmo --cwd session doc", "bmo --cwd session doctor"],
  ["bmo -c --effort=max doc", "bmo -c --effort=max doctor"],
  ["bmo uninstall --dr", "bmo uninstall --dry-run"],
  ["bmo run task --max-t", "bmo run task --max-turns"],
  ["bmo run --format s", "bmo run --format stream-json"],
  ["bmo session list --format str", "bmo session list --format str"],
  ["bmo --effort x", "bmo --effort xhigh"],
  ["bmo run --mode=pl", "bmo run --mode=plan"],
  ["bmo serve --addr localhost:80 --sandbox d", "bmo serve --addr localhost:80 --sandbox docker"],
  ["bmo checkpoint restore --what c", "bmo checkpoint restore --what conversation"],
  ["bmo completion f", "bmo completion fish"],
  ["bmo run --attach notes.", "bmo run --attach notes.txt"],
  ["bmo run --attach two", "bmo run --attach two\\ words"],
  ["bmo --cwd notes", "bmo --cwd notes-folder/"],
  ["bmo debugger --html notes.", "bmo debugger --html notes.txt"],
  ["bmo incident notes.", "bmo incident notes.txt"],
  ["bmo --model doc", "bmo --model doc"],
  ["bmo run notes.", "bmo run notes."],
  ["bmo prompt doc", "bmo prompt doc"],
];

/** Each shell loads the script as the manual says, and has Ctrl-T add the line to a file and clear it. */
const SHELLS = {
  bash: (script) => ({
    program: ["bash", "--noprofile", "-i"],
    files: {
      ".bashrc": `${script}\nPS1='ready '\nbind -x '"\\C-t": echo "$READLINE_LINE" >> ~/lines; READLINE_LINE='`,
    },
  }),
  zsh: (script) => ({
    program: ["zsh", "-d", "-i"],
    files: {
      "functions/_bmo": script,
      ".zshrc": `fpath=(~/functions $fpath); autoload -U compinit; compinit -u -D; PS1='ready '
        keep() { print -r -- $BUFFER >> ~/lines; BUFFER= }; zle -N keep; bindkey -e '^T' keep`,
    },
  }),
  fish: (script) => ({
    program: ["fish", "-i"],
    files: {
      ".config/fish/completions/bmo.fish": script,
      // Without this folder, fish sets about reading every manual page.
      ".local/share/fish/generated_completions/none": "",
      ".config/fish/config.fish": `function fish_prompt; echo 'ready '; end; set -g fish_autosuggestion_enabled 0
        bind \\ct 'commandline >> ~/lines; commandline ""'`,
    },
  }),
};

for (const [shell, prepare] of Object.entries(SHELLS)) {
  test.skipIf(lacks(shell))(`${shell} completes commands, flags and values, and starts no bmo`, async () => {
    const files = { "notes.txt": "", "notes-folder/a": "", "two words": "", bmo: "#!/bin/sh\n: > ran\n" };
    using user = setUp([], { files, config: "[broken" });
    chmodSync(user.path("bmo"), 0o755);
    const { program, files: startFiles } = prepare((await user.bmo("completion", shell)).stdout);
    writeTree(user.home, { ...startFiles, lines: "" });
    const everyCommand = operations.map((operation) => `bmo ${wordsOf(operation)} --form`);
    const cases = [...CASES, ...everyCommand.map((line) => [line, `${line}at`])];

    const env = { ...user.env, PATH: `${user.cwd}:${user.env.PATH}` };
    using terminal = openTerminal({ cwd: user.cwd, env }, [], { program });
    await terminal.see("ready");
    const kept = () => readFileSync(join(user.home, "lines"), "utf8").split("\n").slice(0, -1);
    for (const [index, [typed]] of cases.entries()) {
      terminal.type(`${typed}\t\x14`);
      await until(() => kept().length > index, terminal.screen);
    }
    expect(kept().map((line) => line.trimEnd())).toEqual(cases.map(([, line]) => line));
    expect(existsSync(user.path("ran"))).toBe(false);
    expect(terminal.text()).not.toMatch(/not found|error|unknown/i);
  });
}

test("completion needs the name of a shell that it knows, and creates nothing", async () => {
  using user = setUp();
  for (const args of [[], ["tcsh"], ["bash", "zsh"]]) {
    const stderr = expect.stringContaining("bash, zsh or fish");
    expect(await user.bmo("completion", ...args)).toEqual({ code: 2, stdout: "", stderr });
  }
  expect(await user.bmo("completion", "Bash")).toMatchObject({ code: 0 });
  expect(readdirSync(user.home)).toEqual([".config"]);
});

describe("help", () => {
  test("names every command within 100 columns, and a group's help describes its own", async () => {
    using user = setUp();
    const { stdout } = await user.bmo("--help");
    const words = new Set(stdout.split(/[\s,]+/));
    expect(operations.flatMap((each) => wordsOf(each).split(" ")).filter((word) => !words.has(word))).toEqual([]);
    expect(stdout.split("\n").filter((line) => line.length > 100)).toEqual([]);

    const group = (await user.bmo("session", "--help")).stdout;
    expect(group).toMatch(/session list +List sessions/);
    expect(group).not.toContain("checkpoint");
    expect((await user.bmo("help", "session")).stdout).toBe(group);
  });
});

describe("a bare word", () => {
  test.each([
    ["status", "bmo session status"],
    ["upgrade", "install the new release"],
    ["Doctor", "bmo doctor"],
    ["sandbox", "bmo config show-sandbox"],
    ["session lst", "Did you mean bmo session list?"],
    ["resume ses_1", "bmo session resume"],
  ])("bmo %s is refused with what was likely meant", async (typed, advice) => {
    using user = setUp();
    expect(await user.bmo(...typed.split(" "))).toEqual({
      code: 2,
      stdout: "",
      stderr: expect.stringContaining(advice),
    });
    expect(user.server.requests).toEqual([]);
  });

  test("is a prompt if it is like no command, follows --, or goes on with a session", async () => {
    using user = setUp(() => DONE);
    for (const args of [["hello"], ["constructor"], ["update the docs"], ["--", "status"], ["-c", "continue"]]) {
      expect(await user.bmo(...args)).toMatchObject({ code: 0 });
      expect(user.server.requests.at(-1).userTexts.join()).toContain(args.at(-1));
    }
  });
});

test("every command that reports prints one JSON value under --format json", async () => {
  using user = setUp([bash("echo text > file"), DONE, call("set_plan_artifact", { plan: "Do it." }), DONE]);
  await user.run("-y");
  await user.run("-c", "--mode", "plan");
  const reports =
    /\b(list|status|show.*|export|diff|cost|context|cues|capsule|print-config)$|^(audit|auth|debugger|dirs|doctor|memory|models|skills)$/;
  const commands = operations.filter((each) => !each.names.cli.includes("<") && reports.test(wordsOf(each)));
  expect(commands.length).toBeGreaterThan(25);
  for (const command of commands.map(wordsOf)) {
    const { stdout, stderr } = await user.bmo(...command.split(" "), "--format", "json");
    expect(() => JSON.parse(stdout), `${command}: ${stderr}`).not.toThrow();
  }
});
