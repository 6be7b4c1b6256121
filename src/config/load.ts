// Layers the global config, the project's files and the flags into one validated, frozen value.
import { dirname, isAbsolute, relative } from "node:path";
import { listFoldersDown, toExactGlob } from "../core/paths.ts";
import { anchorEncoding, BUILT_IN_AGENTS } from "./agent-settings.ts";
import type { Dirs, Environment } from "./dirs.ts";
import { findConfigFiles, readConfigFile } from "./file.ts";
import { keepKnownKeys, validateConfig } from "./keys.ts";
import { toPathPattern } from "./rules.ts";
import type { Config, ConfigSchema } from "./schema.ts";
import {
  CREDENTIAL_KEYS,
  expandVariables,
  flatten,
  formatKey,
  isTable,
  isUnder,
  listVariables,
  nest,
  type Setting,
  type Table,
} from "./settings.ts";
import { isHarmless, isTrusted, onlyTightens, type TrustClaim } from "./trust.ts";

export interface ConfigInputs {
  schema: ConfigSchema;
  dirs: Dirs;
  root: string;
  cwd: string;
  env: Environment;
  /** The command line's settings come in the shape of a config file. */
  flags: Table;
  trustProject: boolean;
  /** Names the provider that is used when no model is named. */
  defaultProvider(config: Config): string | undefined;
}

export interface LoadedConfig {
  schema: ConfigSchema;
  config: Config;
  /** This has every setting that applies, as written and in order. */
  settings: Setting[];
  /** Each claim has one project file's settings that are not plainly harmless. */
  claims: TrustClaim[];
  /** These settings of the project are ignored for want of trust. */
  withheld: Setting[];
  /** These settings of the project apply without trust, because they only tighten. */
  tolerated: Setting[];
  /** An editor's servers have taken the place of these. Their secrets are still secrets. */
  replaced: Table;
  warnings: string[];
}

/** Gives the built-in settings alone. */
export function defaultConfig(schema: ConfigSchema): LoadedConfig {
  const layers = builtInLayer(schema);
  return { ...layers, config: combine(layers.settings, { schema, env: {} }) };
}

type Layers = Omit<LoadedConfig, "config">;

function builtInLayer(schema: ConfigSchema): Layers {
  const settings = flatten({ agents: BUILT_IN_AGENTS }, "default");
  return { schema, settings, claims: [], withheld: [], tolerated: [], replaced: {}, warnings: [] };
}

export function loadConfig(inputs: ConfigInputs): LoadedConfig {
  const { schema, dirs, root, cwd } = inputs;
  const loaded = builtInLayer(schema);
  const warn = (warning: string): number => loaded.warnings.push(warning);
  const read = (file: string): Setting[] => flatten(keepKnownKeys(schema, readConfigFile(file), file, warn), file);

  function apply(settings: Setting[], source: string): void {
    if (settings.length === 0) return;
    validateConfig(schema, nest(usable(settings, inputs)), source);
    loaded.settings.push(...settings);
  }

  const globalFiles = findConfigFiles(dirs.config, ["bmo"]);
  for (const file of globalFiles) apply(read(file), file);

  const projectFiles = listFoldersDown(root, cwd).flatMap((folder) => findConfigFiles(folder, ["bmo", ".bmo"]));
  for (const file of projectFiles.filter((name) => !globalFiles.includes(name))) {
    const folder = relative(root, dirname(file));
    const settings = read(file).map((setting) => anchorEncoding(anchorDeniedPaths(setting, folder), folder));
    apply(admit(settings, file, loaded, inputs), file);
  }

  // An editor's server is whole. Merged by key, it would be sent the credentials of the config's of that name.
  const given = flatten(inputs.flags, "flag");
  const isReplaced = ({ path }: Setting): boolean =>
    schema.has(path, "replacedWhole") && given.some(({ path: [table, id] }) => table === path[0] && id === path[1]);
  loaded.replaced = nest(usable(loaded.settings.filter(isReplaced), inputs));
  loaded.settings = loaded.settings.filter((setting) => !isReplaced(setting));
  apply(given, "the command line");
  return { ...loaded, config: combine(loaded.settings, inputs) };
}

/** Returns those of a project file's settings that may apply, and notes the rest in `loaded`. */
function admit(settings: Setting[], file: string, loaded: Layers, inputs: ConfigInputs): Setting[] {
  const { schema } = inputs;
  const literal = settings.filter((setting) => listVariables(setting).length === 0);
  validateConfig(schema, nest(literal.map((setting) => sanitize(setting, schema))), file);
  const claim = {
    file,
    settings: settings.filter((setting) => !isHarmless(setting, schema) && !isTable(setting.value)),
  };
  if (claim.settings.length === 0) return settings;
  loaded.claims.push(claim);
  if (inputs.trustProject || isTrusted(claim, inputs.dirs)) return settings;

  const inForce = combine(loaded.settings, inputs);
  const withheld = claim.settings.filter((setting) => !onlyTightens(setting, inForce, inputs));
  loaded.withheld.push(...withheld);
  loaded.tolerated.push(...claim.settings.filter((setting) => !withheld.includes(setting)));
  return settings.filter((setting) => !withheld.includes(setting));
}

/** A relative pattern in a nested file holds from that file's folder as well as from the root. */
function anchorDeniedPaths(setting: Setting, folder: string): Setting {
  if (!folder || !isUnder(setting.path, "permissions.denied_paths") || !Array.isArray(setting.value)) return setting;
  const prefix = toExactGlob(folder);
  const anchored = setting.value
    .flatMap((rule) => (typeof rule === "string" ? toPathPattern(rule) : []))
    .filter((pattern) => !isAbsolute(pattern) && !/^[~$]/.test(pattern))
    .map((pattern) => `${prefix}/${pattern.replace(/^\.\//, "")}`);
  return { ...setting, value: [...setting.value, ...anchored] };
}

function sanitize(setting: Setting, schema: ConfigSchema): Setting {
  return schema.findDeclaration(setting.path)?.sanitize?.(setting) ?? setting;
}

function usable(settings: Setting[], { schema, env }: Pick<ConfigInputs, "schema" | "env">): Setting[] {
  return settings.map((written) => sanitize(expandVariables(written, env, schema), schema));
}

function combine(settings: Setting[], inputs: Pick<ConfigInputs, "schema" | "env">): Config {
  const merged = new Map<string, Setting>();
  for (const setting of usable(settings, inputs)) {
    const key = formatKey(setting.path);
    const earlier = merged.get(key)?.value;
    const adds = inputs.schema.has(setting.path, "additive") && Array.isArray(earlier);
    merged.set(key, adds ? { ...setting, value: earlier.concat(setting.value) } : setting);
  }
  return deepFreeze(validateConfig(inputs.schema, nest([...merged.values()]), "the configuration"));
}

function deepFreeze<Value>(value: Value): Value {
  if (typeof value === "object" && value !== null) Object.values(value).forEach(deepFreeze);
  return Object.freeze(value);
}

/** Says for each project file which of its settings are ignored, and how to change that. */
export function listTrustNotices({ withheld }: LoadedConfig): string[] {
  return [...Map.groupBy(withheld, (setting) => setting.source)].map(([file, settings]) => {
    const keys = settings.map((setting) => formatKey(setting.path)).join(", ");
    return `${file} is not trusted, so bmo ignores ${keys}. Read it, then run \`bmo trust\` or pass --trust-project.`;
  });
}

/** Lists the credentials that came out empty, which explains a provider that is not ready. */
export function listUnsetCredentials({ settings }: LoadedConfig, env: Environment): string[] {
  const credentials = settings.filter((setting) => isUnder(setting.path, ...CREDENTIAL_KEYS));
  return credentials.flatMap((setting) =>
    listVariables(setting)
      .filter((name) => !env[name])
      .map((name) => `${setting.source}: ${formatKey(setting.path)} uses \${${name}}, which is not set.`),
  );
}
