// Decides which language server there is for a file, from the config and the built-in presets. It looks at the disk,
// and runs nothing.
import { type Dirent, existsSync, readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { basename, delimiter, dirname, extname, isAbsolute, join, relative, resolve } from "node:path";
import type { AgentRuntime } from "../../../agent/index.ts";
import type { LoadedConfig } from "../../../config/load.ts";
import { isTable } from "../../../config/settings.ts";
import { isWithin, listFoldersDown } from "../../../core/paths.ts";
import type { Rules } from "../../../policy/rules.ts";
import { expandHome } from "../../../workspace/paths.ts";
import { autoLspSetting, type LspSettings, serversSetting } from "./settings.ts";

/** A project's package managers put its tools in these folders. */
const TOOL_FOLDERS = ["node_modules/.bin", ".venv/bin", "venv/bin"];

/** The search for a project's servers comes before the first request, so it reads only so many folders. */
const MAX_SURVEYED_FOLDERS = 24;
/** On most file systems a folder's size grows with its entries. One past this size would be slow to list. */
const MAX_SURVEYED_FOLDER_BYTES = 128 * 1024;
const DEPENDENCY_FOLDERS = ["node_modules", "vendor", "venv", "target", "__pycache__"];

const PRESETS: Record<string, ServerPreset> = {
  deno: toPreset("ts tsx mts js jsx mjs", "deno.json deno.jsonc", toProgram("deno lsp", { options: { enable: true } })),
  typescript: toPreset(
    "ts tsx mts cts js jsx mjs cjs",
    "tsconfig.json jsconfig.json package.json",
    toProgram("tsc --lsp --stdio", { isServer: isNativeTypeScript }),
    "tsgo --lsp --stdio",
    // This one's syntax server would answer from one file while the project loads, and rename only there.
    toProgram("typescript-language-server --stdio", {
      options: { disableAutomaticTypingAcquisition: true, tsserver: { useSyntaxServer: "never" } },
    }),
  ),
  python: toPreset(
    "py pyi",
    "pyrightconfig.json pyproject.toml setup.py setup.cfg requirements.txt Pipfile",
    "pyright-langserver --stdio",
    "basedpyright-langserver --stdio",
    "pylsp",
  ),
  // By default gopls publishes a part of a version's diagnostics, and the rest a second later.
  go: toPreset("go", "go.work go.mod", toProgram("gopls", { options: { diagnosticsDelay: "0s" } })),
  rust: toPreset("rs", "Cargo.toml", "rust-analyzer"),
  c: toPreset("c h cc cpp cxx hh hpp hxx", "compile_commands.json compile_flags.txt .clangd", "clangd"),
  ruby: toPreset("rb", "Gemfile", "ruby-lsp", "solargraph stdio"),
  php: toPreset("php", "composer.json", "intelephense --stdio", "phpactor language-server"),
  lua: toPreset("lua", ".luarc.json .luarc.jsonc", "lua-language-server"),
  zig: toPreset("zig", "build.zig", "zls"),
  swift: toPreset("swift", "Package.swift", "sourcekit-lsp"),
  dart: toPreset("dart", "pubspec.yaml", "dart language-server"),
};

export interface ServerDefinition extends ServerPreset {
  name: string;
  origin: "global" | "project" | "detected";
  env: Record<string, string>;
  /** The server applies only where there is a marker. Otherwise it falls back on the workspace's top. */
  needsMarker: boolean;
}

/** This is a server as it would be started for one folder. */
export interface LspLaunch {
  /** Launches with the same key share one server. */
  key: string;
  definition: ServerDefinition;
  root: string;
  program: ServerProgram;
  /** The path is undefined if the program is not installed. */
  path: string | undefined;
  /** The user is asked about this command. It is the same in every worktree, so that one approval holds. */
  argv: string[];
  needsApproval: boolean;
}

/** This is one way to start a server. */
interface ServerProgram {
  command: string;
  args: string[];
  /** These are sent as `initializationOptions`. */
  options?: object;
  /** Says whether the executable that was found is a language server at all. */
  isServer?(path: string): boolean;
}

interface ServerPreset {
  /** The first program that is installed is used. */
  programs: ServerProgram[];
  filetypes: string[];
  markers: string[];
}

export function isServedBy({ root, definition }: LspLaunch, path: string): boolean {
  return isWithin(root, path) && definition.filetypes.includes(getFiletype(path));
}

export class ServerRegistry {
  /** The configured servers come first, and so win. */
  readonly definitions: ServerDefinition[];
  readonly #rules: Rules;
  readonly #path: string;

  constructor({ loaded, rules, commandEnv }: AgentRuntime) {
    const mentioned = Object.entries(serversSetting.read(loaded.config)).flatMap(([name, settings]) => {
      const origin = findOrigin(name, loaded, rules);
      return origin ? [{ name, settings, origin }] : [];
    });
    const replaced = mentioned.map(({ name, settings }) => findPreset(name, settings));
    const detected = Object.entries(autoLspSetting.read(loaded.config) ? PRESETS : {}).filter(
      ([, each]) => !replaced.includes(each),
    );
    this.definitions = [
      ...mentioned.filter(({ settings }) => !settings.disabled).map(toDefinition),
      ...detected.map(
        ([name, each]): ServerDefinition => ({ ...each, name, origin: "detected", env: {}, needsMarker: true }),
      ),
    ];
    this.#rules = rules;
    this.#path = commandEnv.PATH ?? "";
  }

  /** A configured server that is missing is still the answer, so that the user hears of it. */
  findLaunch(file: string): LspLaunch | undefined {
    if (!isWithin(this.#rules.root, file)) return undefined;
    const fitting = this.definitions.filter(({ filetypes }) => filetypes.includes(getFiletype(file)));
    const launches = fitting.flatMap((definition) => this.findLaunchIn(dirname(file), definition) ?? []);
    return launches.find(({ path, definition }) => path || definition.origin !== "detected");
  }

  /** Says whether an installed server applies to `cwd`, or to one of the folders near the top of the project. */
  servesProject(cwd: string): boolean {
    const { root, dirs } = this.#rules;
    const starts = listFoldersDown(root, cwd).toReversed();
    const queue = new Set(starts);
    // To list the folders in a home would make macOS ask the user for access to them.
    const descends = !isWithin(root, dirs.home);
    const isInstalled = (folder: string, definition: ServerDefinition): boolean =>
      this.findLaunchIn(folder, definition)?.path !== undefined;
    const anywhere = this.definitions.filter((each) => !each.needsMarker && isInstalled(cwd, each));
    const filetypes = new Set(anywhere.flatMap((each) => each.filetypes));
    const markers = new Set(this.definitions.flatMap((each) => each.markers));
    if (this.definitions.some((each) => each.needsMarker && isInstalled(cwd, each))) return true;
    let isWhole = descends;

    for (const folder of queue) {
      const entries = listSmallFolder(folder);
      isWhole &&= entries !== undefined;
      if (filetypes.size > 0 && entries?.some(({ name }) => filetypes.has(getFiletype(name)))) return true;
      for (const { name } of entries?.filter(({ name }) => markers.has(name)) ?? []) {
        if (this.definitions.some((each) => each.markers.includes(name) && isInstalled(folder, each))) return true;
      }
      for (const { name } of (descends && entries?.filter(mayHoldSource)) || []) {
        if (queue.size < starts.length + MAX_SURVEYED_FOLDERS) queue.add(join(folder, name));
        else isWhole = false;
      }
    }
    // A server that needs no marker may have its files in a folder that was not read.
    return !isWhole && anywhere.length > 0;
  }

  findLaunchIn(folder: string, definition: ServerDefinition): LspLaunch | undefined {
    const { root: top, original = top } = this.#rules;
    const folders = listFoldersDown(top, folder);
    // The outermost folder is taken, so that one server sees all of a monorepo's references.
    const marked = folders.find((each) => definition.markers.some((marker) => existsSync(join(each, marker))));
    if (!marked && definition.needsMarker) return undefined;

    const root = marked ?? top;
    const found = definition.programs.map((program) => ({ program, path: this.#find(program, definition, folders) }));
    const chosen = found.find(({ path }) => path) ?? found[0];
    if (!chosen) return undefined;
    const { program, path } = chosen;
    const holder = isAbsolute(program.command)
      ? undefined
      : [top, original].find((tree) => this.#isFromTree(tree, path));
    const argv = [holder && path ? relative(holder, path) : program.command, ...program.args];
    const key = JSON.stringify([definition.name, root, path]);
    const needsApproval = definition.origin !== "global" || holder !== undefined;
    return { key, definition, root, program, path, argv, needsApproval };
  }

  #isFromTree(tree: string, path: string | undefined): boolean {
    const isProject = !isWithin(tree, this.#rules.dirs.home);
    const isTool = TOOL_FOLDERS.some((folder) => dirname(path ?? "").endsWith(join("/", folder)));
    return path !== undefined && isWithin(tree, path) && (isProject || isTool);
  }

  #find(
    { command, isServer }: ServerProgram,
    { origin, env }: ServerDefinition,
    folders: string[],
  ): string | undefined {
    const { root, original = root, dirs } = this.#rules;
    if (basename(command) !== command) return Bun.which(resolve(root, expandHome(command, dirs.home))) ?? undefined;
    // A worktree holds no ignored files, so it borrows the tools of the tree that it stands for.
    const own = [root, original].flatMap((tree) =>
      folders.toReversed().flatMap((each) => TOOL_FOLDERS.map((tools) => join(tree, relative(root, each), tools))),
    );
    const installed = (env.PATH ?? this.#path).split(delimiter).filter((each) => isAbsolute(each));
    const PATH = (origin === "global" ? [...installed, ...own] : [...own, ...installed]).join(delimiter);
    const path = Bun.which(command, { PATH });
    return path && (isServer?.(path) ?? true) ? path : undefined;
  }
}

function listSmallFolder(folder: string): Dirent[] | undefined {
  try {
    return statSync(folder).size > MAX_SURVEYED_FOLDER_BYTES ? undefined : readdirSync(folder, { withFileTypes: true });
  } catch {
    return undefined;
  }
}

function mayHoldSource(entry: Dirent): boolean {
  return entry.isDirectory() && !entry.name.startsWith(".") && !DEPENDENCY_FOLDERS.includes(entry.name);
}

/** Returns undefined for an empty table, which is all that is left of an untrusted project's. */
function findOrigin(name: string, loaded: LoadedConfig, { dirs }: Rules): ServerDefinition["origin"] | undefined {
  const settings = loaded.settings.filter((setting) => setting.path[0] === "lsp" && setting.path[1] === name);
  const effective = settings.filter((setting) => !isTable(setting.value) && !loaded.tolerated.includes(setting));
  if (effective.length === 0) return undefined;
  return effective.every(({ source }) => dirname(source) === dirs.config) ? "global" : "project";
}

/** Finds the preset that a configured server stands for, by its name or else its program's. */
function findPreset(name: string, { command = name }: LspSettings): ServerPreset | undefined {
  const named = Object.entries(PRESETS).find(([key]) => key === name.toLowerCase())?.[1];
  return named ?? Object.values(PRESETS).find(({ programs }) => programs.some((each) => isSameProgram(each, command)));
}

function isSameProgram(program: ServerProgram, command: string): boolean {
  return program.command === basename(command);
}

function toDefinition(entry: Pick<ServerDefinition, "name" | "origin"> & { settings: LspSettings }): ServerDefinition {
  const { name, origin, settings } = entry;
  const { command, args, env, filetypes, root_markers } = settings;
  const base = findPreset(name, settings);
  const usual = base?.programs.find((each) => isSameProgram(each, command ?? name));
  const named = command ? [{ command, args: usual?.args ?? [], options: usual?.options }] : usual && [usual];
  return {
    name,
    origin,
    env,
    programs: (named ?? base?.programs ?? []).map((program) => ({ ...program, args: args ?? program.args })),
    filetypes: filetypes.length > 0 ? filetypes : (base?.filetypes ?? []),
    markers: root_markers.length > 0 ? root_markers : (base?.markers ?? []),
    needsMarker: root_markers.length > 0,
  };
}

function toProgram(line: string, more: Partial<ServerProgram> = {}): ServerProgram {
  const [command = "", ...args] = line.split(" ");
  return { command, args, ...more };
}

function toPreset(filetypes: string, markers: string, ...programs: (string | ServerProgram)[]): ServerPreset {
  const all = programs.map((each) => (typeof each === "string" ? toProgram(each) : each));
  return { filetypes: filetypes.split(" "), markers: markers.split(" "), programs: all };
}

/** Only from version 7 is `tsc` a server. Its package says which it is, so nothing has to be run unasked. */
function isNativeTypeScript(path: string): boolean {
  const manifests = [join(dirname(path), "../typescript/package.json"), join(realpathSync(path), "../../package.json")];
  const manifest = manifests.find((each) => existsSync(each));
  return Number(/"version":\s*"(\d+)/.exec(manifest ? readFileSync(manifest, "utf8") : "")?.[1]) >= 7;
}

export function getFiletype(path: string): string {
  return extname(path).slice(1).toLowerCase();
}
