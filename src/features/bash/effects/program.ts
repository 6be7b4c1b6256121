import { basename, delimiter, dirname, isAbsolute, join, resolve } from "node:path";
import type { Place } from "../../../core/effect.ts";
import { isWithin } from "../../../core/paths.ts";
import { programName } from "../../../policy/commands.ts";
import { type Context, listOf, literal } from "./command.ts";
import { placeOf, statusOf } from "./places.ts";

/** Variables that make a program load other code, read other settings or read its arguments differently. */
const ALTERING = new RegExp(
  `^(${listOf(`PATH PATHEXT HOME ENV IFS CDPATH GLOBIGNORE SHELL SHELLOPTS PS4 BASH.* ZDOTDIR POSIXLY_CORRECT _POSIX2_VERSION
    LD_.* DYLD_.* GCONV_PATH LOCPATH NLSPATH GLIBC_TUNABLES OPENSSL_(CONF|MODULES|ENGINES) XDG_CONFIG_.* GIT_.* BMO_.*
    SSH_ASKPASS .*PAGER EDITOR VISUAL LESS(OPEN|CLOSE) RIPGREP_CONFIG_PATH GREP_OPTIONS AWK(LIB)?PATH GAWK_.* MAGIC
    TAR_OPTIONS NODE_(OPTIONS|PATH) BUN_OPTIONS NPM_CONFIG_.* npm_config_.* YARN_.* PYTHON(PATH|HOME|STARTUP|USERBASE|WARNINGS)
    PYTEST_(ADDOPTS|PLUGINS) PERL5?(OPT|LIB) RUBY(OPT|LIB) BUNDLE_GEMFILE .*JAVA_(TOOL_)?OPTIONS CLASSPATH CC CXX
    MAKEFLAGS MAKEFILES RUSTC.* RUSTFLAGS RUSTUP_.* CARGO_(HOME|.*_RUNNER|.*_LINKER|BUILD_RUSTC.*)
    GO(FLAGS|ROOT|TOOLCHAIN) PYENV_.*`).join("|")})$`,
  process.platform === "win32" ? "i" : "",
);
const HARMLESS =
  /^(\w*PAGER=(cat)?|(GIT_)?EDITOR=(true|:)|GIT_(AUTHOR_\w+|COMMITTER_\w+|TERMINAL_PROMPT|OPTIONAL_LOCKS)=.*)$/s;
const SYSTEM_FOLDERS = ["/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/local/bin"];

export const isAltering = (name: string): boolean => ALTERING.test(name);

export interface Program {
  found: boolean;
  /** The name of the file that runs, with links resolved. */
  realName: string;
  /** It is the system's own program of its name, and nothing alters it. */
  usual: boolean;
  /** See `Exec.altered`. */
  altered: string[];
}

/** What a command's name leads to. `resolved` is the shell's own answer, if it has looked. */
export async function identify(name: string, context: Context, resolved?: string): Promise<Program> {
  const { rules, env } = context.scene;
  const altered = await alterations(context);
  const hasFolder = /[\\/]/.test(name);
  const file = resolved ?? (hasFolder ? name : await lookUp(name, context));
  const place = file === undefined ? undefined : await placeOf(literal(file), context);
  const realName = programName(place?.path ?? name);
  if (!place) return { found: false, realName, altered, usual: !hasFolder && !altered.some(isSettled) };

  const folder = dirname(place.alias ?? place.path);
  const isLocal =
    isWithin(rules.root, place.path) || isWithin(rules.root, (await realFolder(place, context)) ?? folder);
  const isInstalled = [...SYSTEM_FOLDERS, ...foldersOf(env.PATH).map((each) => resolve("/", each))].includes(folder);
  const isShadowed = isLocal && !hasFolder && !(await isToolFolder(folder, context));
  if (isShadowed && !altered.some((setting) => /^PATH\b/.test(setting))) altered.push(`PATH=${folder}`);
  return { found: true, realName, altered, usual: isInstalled && !isLocal && !altered.some(isSettled) };
}

/** Whether an entry of `altered` has its value. */
export const isSettled = (setting: string): boolean => setting.includes("=");
const foldersOf = (path: string | undefined): string[] => path?.split(delimiter) ?? [];

async function realFolder(place: Place, context: Context): Promise<string | undefined> {
  return (await placeOf(literal(dirname(place.alias ?? place.path)), context))?.path;
}

async function lookUp(name: string, { variables, scene, cwd }: Context): Promise<string | undefined> {
  for (const folder of foldersOf(variables.PATH ?? scene.env.PATH)) {
    if (cwd === undefined && !isAbsolute(folder)) continue;
    const file = resolve(cwd ?? "/", folder, name);
    if ((await statusOf(file, scene))?.kind === "file") return file;
  }
  return undefined;
}

async function alterations(context: Context): Promise<string[]> {
  const altered: string[] = [];
  for (const [name, value] of Object.entries(context.variables)) {
    if (!isAltering(name)) continue;
    if (value === undefined) altered.push(name);
    else if (value === context.scene.env[name] || HARMLESS.test(`${name}=${value}`)) continue;
    else if (name !== "PATH" || !(await addsOnlyTools(value, context))) altered.push(`${name}=${value}`);
  }
  return altered.sort();
}

async function addsOnlyTools(path: string, context: Context): Promise<boolean> {
  const before = [...SYSTEM_FOLDERS, ...foldersOf(context.scene.env.PATH)];
  const added = foldersOf(path).filter((folder) => !before.includes(folder));
  return (await Promise.all(added.map((folder) => isToolFolder(folder, context)))).every(Boolean);
}

/** Where a project's package manager installs its tools. They are the allowed commands of their names. */
async function isToolFolder(folder: string, { scene, cwd = scene.workspace.cwd }: Context): Promise<boolean> {
  const path = resolve(cwd, folder);
  if (basename(path) === ".bin") return basename(dirname(path)) === "node_modules" && isWithin(scene.rules.root, path);
  return (await statusOf(join(dirname(path), "pyvenv.cfg"), scene)) !== undefined;
}
