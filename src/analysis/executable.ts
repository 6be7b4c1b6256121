// Finds the file that a command's name leads to, and tells whether it is the usual program of that name, or one that
// the workspace shadows or a variable alters.
import { basename, delimiter, dirname, isAbsolute, join, resolve } from "node:path";
import { getRipgrepPath } from "../config/dirs.ts";
import type { Place } from "../core/effect.ts";
import { isWithin } from "../core/paths.ts";
import { getProgramName } from "../policy/commands.ts";
import { type AnalysisContext, splitNames, toLiteral } from "./command.ts";
import { resolvePlace, tryGetStatus } from "./places.ts";

export interface Executable {
  found: boolean;
  /** This is the name of the file that runs, with links resolved. */
  realName: string;
  /** The file is the system's own program of its name, and nothing alters it. */
  usual: boolean;
  /** See `Exec.altered`. */
  altered: string[];
}

/** These variables make a program load other code, read other settings or read its arguments differently. */
const ALTERING_VARIABLE = new RegExp(
  `^(${splitNames(`PATH PATHEXT HOME ENV IFS CDPATH GLOBIGNORE SHELL SHELLOPTS PS4 BASH.* ZDOTDIR POSIXLY_CORRECT _POSIX2_VERSION
    LD_.* DYLD_.* GCONV_PATH LOCPATH NLSPATH GLIBC_TUNABLES OPENSSL_(CONF|MODULES|ENGINES) XDG_CONFIG_.* GIT_.* BMO_.*
    SSH_ASKPASS .*PAGER EDITOR VISUAL LESS(OPEN|CLOSE) RIPGREP_CONFIG_PATH GREP_OPTIONS AWK(LIB)?PATH GAWK_.* MAGIC
    TAR_OPTIONS NODE_(OPTIONS|PATH) BUN_OPTIONS NPM_CONFIG_.* npm_config_.* YARN_.* PYTHON(PATH|HOME|STARTUP|USERBASE|WARNINGS)
    PYTEST_(ADDOPTS|PLUGINS) PERL5?(OPT|LIB) RUBY(OPT|LIB) BUNDLE_GEMFILE .*JAVA_(TOOL_)?OPTIONS CLASSPATH CC CXX
    MAKEFLAGS MAKEFILES RUSTC.* RUSTFLAGS RUSTUP_.* CARGO_(HOME|.*_RUNNER|.*_LINKER|BUILD_RUSTC.*)
    GO(FLAGS|ROOT|TOOLCHAIN) PYENV_.*`).join("|")})$`,
  process.platform === "win32" ? "i" : "",
);
const HARMLESS_ASSIGNMENT =
  /^(\w*PAGER=(cat)?|(GIT_)?EDITOR=(true|:)|GIT_(AUTHOR_\w+|COMMITTER_\w+|TERMINAL_PROMPT|OPTIONAL_LOCKS)=.*)$/s;
const SYSTEM_FOLDERS = ["/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/local/bin"];

export const isAlteringVariable = (name: string): boolean => ALTERING_VARIABLE.test(name);

/** Identifies the program that a command's name leads to. `resolved` is the shell's own answer, if it has looked. */
export async function identifyExecutable(
  name: string,
  context: AnalysisContext,
  resolved?: string,
): Promise<Executable> {
  const { rules, env } = context.environment;
  const altered = await listAlteringVariables(context);
  const hasFolder = /[\\/]/.test(name);
  const file = resolved ?? (hasFolder ? name : await findInPath(name, context));
  const place = file === undefined ? undefined : await resolvePlace(toLiteral(file), context);
  const realName = getProgramName(place?.path ?? name);
  if (!place) return { found: false, realName, altered, usual: !hasFolder && !altered.some(hasKnownValue) };

  const folder = dirname(place.alias ?? place.path);
  // The cache is protected, so bmo's own ripgrep is no file of the workspace even where that holds the cache.
  const isEmbedded = !place.alias && place.path === getRipgrepPath(rules.dirs.cache);
  const isLocal =
    !isEmbedded &&
    (isWithin(rules.root, place.path) || isWithin(rules.root, (await findRealFolder(place, context)) ?? folder));
  const isInstalled = [...SYSTEM_FOLDERS, ...splitPath(env.PATH).map((each) => resolve("/", each))].includes(folder);
  const isShadowed = isLocal && !hasFolder && !(await isToolFolder(folder, context));
  if (isShadowed && !altered.some((setting) => /^PATH\b/.test(setting))) altered.push(`PATH=${folder}`);
  return { found: true, realName, altered, usual: isInstalled && !isLocal && !altered.some(hasKnownValue) };
}

/** Tells whether an entry of `altered` has its value. */
export const hasKnownValue = (setting: string): boolean => setting.includes("=");
const splitPath = (path: string | undefined): string[] => path?.split(delimiter) ?? [];

async function findRealFolder(place: Place, context: AnalysisContext): Promise<string | undefined> {
  return (await resolvePlace(toLiteral(dirname(place.alias ?? place.path)), context))?.path;
}

async function findInPath(name: string, { variables, environment, cwd }: AnalysisContext): Promise<string | undefined> {
  for (const folder of splitPath(variables.PATH ?? environment.env.PATH)) {
    if (cwd === undefined && !isAbsolute(folder)) continue;
    const file = resolve(cwd ?? "/", folder, name);
    if ((await tryGetStatus(file, environment))?.kind === "file") return file;
  }
  return undefined;
}

async function listAlteringVariables(context: AnalysisContext): Promise<string[]> {
  const altered: string[] = [];
  for (const [name, value] of Object.entries(context.variables)) {
    if (!isAlteringVariable(name)) continue;
    if (value === undefined) altered.push(name);
    else if (value === context.environment.env[name] || HARMLESS_ASSIGNMENT.test(`${name}=${value}`)) continue;
    else if (name !== "PATH" || !(await addsOnlyTools(value, context))) altered.push(`${name}=${value}`);
  }
  return altered.sort();
}

async function addsOnlyTools(path: string, context: AnalysisContext): Promise<boolean> {
  const before = [...SYSTEM_FOLDERS, ...splitPath(context.environment.env.PATH)];
  const added = splitPath(path).filter((folder) => !before.includes(folder));
  return (await Promise.all(added.map((folder) => isToolFolder(folder, context)))).every(Boolean);
}

/**
 * Tells whether a project's package manager installs its tools in a folder. Such tools count as the allowed commands of
 * their names.
 */
async function isToolFolder(
  folder: string,
  { environment, cwd = environment.workspace.cwd }: AnalysisContext,
): Promise<boolean> {
  const path = resolve(cwd, folder);
  if (basename(path) === ".bin")
    return basename(dirname(path)) === "node_modules" && isWithin(environment.rules.root, path);
  return (await tryGetStatus(join(dirname(path), "pyvenv.cfg"), environment)) !== undefined;
}
