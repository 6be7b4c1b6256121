// A scratch project in which the analysis tests ask policy for its verdict on a script.
import { chmodSync, mkdirSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { analyzeAction, analyzeScript } from "../../src/analysis/index.ts";
import { findDirs } from "../../src/config/dirs.ts";
import { decide } from "../../src/policy/decide.ts";
import { describeEffect } from "../../src/policy/grants.ts";
import { createDiskFiles } from "../../src/workspace/disk.ts";
import { openWorkspace } from "../../src/workspace/workspace.ts";
import { scratch, writeTree } from "../support/scratch.ts";

const list = await Bun.file(`${import.meta.dir}/exploring.txt`).text();
export const EXPLORING = list.split(/\r?\n/).filter((line) => /^[^#]/.test(line));

export const TYPICAL = {
  ".gitignore": "node_modules/\ndist\n.env\n.venv\n",
  ".env.example": "API_URL=\n",
  ".github/workflows/ci.yml": "node-version: 22\n",
  "README.md": "# Demo\n",
  "CHANGELOG.md": "# Changes\n",
  "package.json": "{}\n",
  "tsconfig.json": "{}\n",
  "docs/guide.md": "install\n",
  "src/index.ts": "export {};\n",
  "src/server.ts": "// TODO\n",
  "src/lib/parse.ts": "export {};\n",
  "test/index.test.ts": "\n",
  "node_modules/left-pad/package.json": "{}\n",
  "node_modules/left-pad/test/server.key": "a fixture\n",
};

const HOME = { ".ssh/id_ed25519": "", ".bashrc": "", ".config/bmo/bmo.toml": "", "notes/a.txt": "", "photos/a": "" };

/** Creates a workspace beside a home folder and an `outside` folder. Judging a script in it runs nothing. */
export function createProject(files = TYPICAL, { links = {}, git = true } = {}) {
  const base = scratch({ "outside/notes.txt": "" });
  const [root, home] = [join(base, "work"), join(base, "home")];
  const env = { PATH: `${dirname(Bun.which("git") ?? "/usr/bin/git")}:/usr/bin:/bin`, HOME: home };
  writeTree(home, HOME);
  writeTree(root, files);
  for (const name of Object.keys(files).filter((each) => /(^|\/)\.?bin\//.test(each)))
    chmodSync(join(root, name), 0o755);
  for (const [name, target] of Object.entries(links)) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    symlinkSync(target, join(root, name));
  }
  const runGit = (...args) => {
    const identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"];
    const result = Bun.spawnSync(["git", ...identity, ...args], { cwd: root, env });
    if (!result.success) throw new Error(result.stderr.toString());
    return result.stdout.toString().trim();
  };
  if (git && Bun.which("git")) {
    runGit("init", "-q", "-b", "main");
    runGit("add", "-A");
    runGit("commit", "-qm", "First");
  }

  function createEnvironment({ yes = false, contained = false, ...permissions } = {}) {
    const lists = { allowed_tools: [], allowed_commands: [], denied_commands: [], denied_paths: [], pass_env: [] };
    const facts = { contained };
    const rules = {
      root,
      dirs: findDirs(env),
      permissions: { ...lists, ...permissions },
      autoApprove: yes,
      facts: () => facts,
    };
    const workspace = openWorkspace({ root, cwd: root }, home, createDiskFiles(rules.dirs.cache));
    return {
      workspace,
      rules,
      env,
      reportGitPlaces: (gitPlaces) => Object.assign(facts, { gitPlaces }),
      signal: new AbortController().signal,
    };
  }

  function decideAll(effects, environment) {
    const standing = { tool: "bash", grants: [], spillFolder: join(environment.rules.dirs.data, "spill") };
    const judged = effects.map((effect) => ({ effect, ...decide(effect, environment.rules, standing) }));
    const outcome = ["deny", "ask"].find((each) => judged.some((part) => part.outcome === each)) ?? "allow";
    const decisive = outcome === "allow" ? [] : judged.filter((part) => part.outcome === outcome);
    const parts = [...new Set(decisive.map(({ effect }) => describeEffect(effect, root)))];
    return { outcome, parts, effects: decisive.map(({ effect }) => effect), rules: decisive.map(({ rule }) => rule) };
  }

  async function judge(script, settings = {}, environment = createEnvironment(settings)) {
    return decideAll(await analyzeScript(script, environment), environment);
  }

  async function judgeExec(argv, { environment = createEnvironment(), ...action } = {}) {
    const program = argv[0].includes("/") ? join(root, argv[0]) : `/usr/bin/${argv[0]}`;
    const result = await analyzeAction(
      { kind: "exec", argv, program, cwd: root, changedEnv: {}, ...action },
      environment,
    );
    return { ...result, ...decideAll(result.effects, environment) };
  }

  /** Runs an allowed command as policy has it run, and returns what it prints. */
  async function runAllowed(command, settings = {}) {
    const words = command.split(" ");
    const { parts, argv = words, env: more } = await judgeExec(words, { environment: createEnvironment(settings) });
    if (parts.length > 0) throw new Error(`${command} is not allowed: ${parts}`);
    const { stdout, stderr } = Bun.spawnSync(argv, { cwd: root, env: { ...env, ...more } });
    return `${stdout}${stderr}`;
  }

  /** Lists the scripts, one a line, whose outcome is not the expected one, each with what it was. */
  async function findMismatches(expected, scripts, settings = {}) {
    const others = [];
    for (const script of Array.isArray(scripts) ? scripts : scripts.trim().split(/\s*\n\s*/)) {
      const { outcome, parts } = await judge(script, settings);
      if (outcome !== expected) others.push(`${script} => ${outcome} ${parts.join("; ")}`);
    }
    return others;
  }

  return {
    base,
    root,
    home,
    env,
    git: runGit,
    createEnvironment,
    decideAll,
    judge,
    judgeExec,
    runAllowed,
    findMismatches,
  };
}
