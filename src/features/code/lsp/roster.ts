import { existsSync } from "node:fs";
import { basename, delimiter, dirname, isAbsolute, join, relative, resolve } from "node:path";
import type { LoadedConfig } from "../../../config/load.ts";
import { isTable } from "../../../config/settings.ts";
import { isWithin, listFoldersDown } from "../../../core/paths.ts";
import type { Rules } from "../../../policy/rules.ts";
import { expandHome } from "../../../workspace/paths.ts";
import { filetypeOf, KNOWN, type Known, type Program } from "./known.ts";
import { autoLspSetting, type LspSettings, serversSetting } from "./settings.ts";

/** Where a project's package managers put its tools. */
const TOOL_FOLDERS = ["node_modules/.bin", ".venv/bin", "venv/bin"];

export interface Definition extends Known {
  name: string;
  origin: "global" | "project" | "detected";
  env: Record<string, string>;
  /** Without a marker it does not apply. Otherwise it falls back on the workspace's top. */
  needsMarker: boolean;
}

/** A server as it would be started for one folder. */
export interface Launch {
  definition: Definition;
  root: string;
  program: Program;
  /** Undefined if it is not installed. */
  path: string | undefined;
  /** The command as the user is asked about it. It is the same in every worktree, so that one approval holds. */
  words: string[];
  asks: boolean;
}

export function isServedBy({ root, definition }: Launch, path: string): boolean {
  return isWithin(root, path) && definition.filetypes.includes(filetypeOf(path));
}

/** Which server there is for a file. It looks at the disk, and runs nothing. */
export class Roster {
  /** The configured ones come first, and so win. */
  readonly definitions: Definition[];
  readonly #rules: Rules;
  readonly #path: string;

  constructor(loaded: LoadedConfig, rules: Rules, env: Record<string, string>) {
    const mentioned = Object.entries(serversSetting.read(loaded.config)).flatMap(([name, settings]) => {
      const origin = originOf(name, loaded, rules);
      return origin ? [{ name, settings, origin }] : [];
    });
    const replaced = mentioned.map(({ name, settings }) => knownAs(name, settings));
    const detected = Object.entries(autoLspSetting.read(loaded.config) ? KNOWN : {}).filter(
      ([, each]) => !replaced.includes(each),
    );
    this.definitions = [
      ...mentioned.filter(({ settings }) => !settings.disabled).map(configured),
      ...detected.map(
        ([name, each]): Definition => ({ ...each, name, origin: "detected", env: {}, needsMarker: true }),
      ),
    ];
    this.#rules = rules;
    this.#path = env.PATH ?? "";
  }

  /** A configured server that is missing is still the answer, so that the user hears of it. */
  launchFor(file: string): Launch | undefined {
    if (!isWithin(this.#rules.root, file)) return undefined;
    const fitting = this.definitions.filter(({ filetypes }) => filetypes.includes(filetypeOf(file)));
    const launches = fitting.flatMap((definition) => this.launchIn(dirname(file), definition) ?? []);
    return launches.find(({ path, definition }) => path || definition.origin !== "detected");
  }

  launchIn(folder: string, definition: Definition): Launch | undefined {
    const { root: top, original = top } = this.#rules;
    const folders = listFoldersDown(top, folder);
    // The outermost, so that one server sees all of a monorepo's references.
    const marked = folders.find((each) => definition.markers.some((marker) => existsSync(join(each, marker))));
    if (!marked && definition.needsMarker) return undefined;

    const root = marked ?? top;
    const found = definition.programs.map((program) => ({ program, path: this.#find(program, definition, folders) }));
    const chosen = found.find(({ path }) => path) ?? found[0];
    if (!chosen) return undefined;
    const { program, path } = chosen;
    const holder = isAbsolute(program.command) ? undefined : [top, original].find((tree) => this.#holds(tree, path));
    const words = [holder && path ? relative(holder, path) : program.command, ...program.args];
    return { definition, root, program, path, words, asks: definition.origin !== "global" || holder !== undefined };
  }

  #holds(tree: string, path: string | undefined): boolean {
    const isProject = !isWithin(tree, this.#rules.dirs.home);
    const isTool = TOOL_FOLDERS.some((folder) => dirname(path ?? "").endsWith(join("/", folder)));
    return path !== undefined && isWithin(tree, path) && (isProject || isTool);
  }

  #find({ command, suits }: Program, { origin, env }: Definition, folders: string[]): string | undefined {
    const { root, original = root, dirs } = this.#rules;
    if (basename(command) !== command) {
      const inHome = expandHome(command, dirs.home);
      return Bun.which(resolve(root, inHome)) ?? undefined;
    }
    // A worktree holds no ignored files, so it borrows the tools of the tree that it stands for.
    const own = [root, original].flatMap((tree) =>
      folders.toReversed().flatMap((each) => TOOL_FOLDERS.map((tools) => join(tree, relative(root, each), tools))),
    );
    const installed = (env.PATH ?? this.#path).split(delimiter).filter((each) => isAbsolute(each));
    const PATH = (origin === "global" ? [...installed, ...own] : [...own, ...installed]).join(delimiter);
    const path = Bun.which(command, { PATH });
    return path && (suits?.(path) ?? true) ? path : undefined;
  }
}

/** Undefined for an empty table, which is all that is left of an untrusted project's. */
function originOf(name: string, loaded: LoadedConfig, { dirs }: Rules): Definition["origin"] | undefined {
  const settings = loaded.settings.filter((setting) => setting.path[0] === "lsp" && setting.path[1] === name);
  const effective = settings.filter((setting) => !isTable(setting.value) && !loaded.tolerated.includes(setting));
  if (effective.length === 0) return undefined;
  return effective.every(({ source }) => dirname(source) === dirs.config) ? "global" : "project";
}

/** The built-in entry that a configured one stands for, by its name or else its program's. */
function knownAs(name: string, { command = name }: LspSettings): Known | undefined {
  const named = Object.entries(KNOWN).find(([key]) => key === name.toLowerCase())?.[1];
  return named ?? Object.values(KNOWN).find(({ programs }) => programs.some((each) => isSame(each, command)));
}

function isSame(program: Program, command: string): boolean {
  return program.command === basename(command);
}

function configured(entry: Pick<Definition, "name" | "origin"> & { settings: LspSettings }): Definition {
  const { name, origin, settings } = entry;
  const { command, args, env, filetypes, root_markers } = settings;
  const base = knownAs(name, settings);
  const usual = base?.programs.find((each) => isSame(each, command ?? name));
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
