// The config's schema. It is built from the agent's own settings and those that the features declare.
import * as v from "valibot";
import { ContextSettings, EncodingSettings, ProviderSettings, RecoverySettings } from "./agent-settings.ts";
import { count, nonEmptyText, textList } from "./fields.ts";
import { allowedCommands, deniedCommands, deniedPaths } from "./rules.ts";
import { isUnder, readPath, type Setting } from "./settings.ts";
import { addEquivalentTools, toOwnToolName } from "./tool-names.ts";

const toolNames = v.array(v.pipe(nonEmptyText, v.toLowerCase()));

const Agent = v.object({
  model: v.optional(nonEmptyText),
  prompt: v.optional(v.string()),
  description: v.optional(v.string()),
  tools: v.optional(v.object({ allowed: v.optional(toolNames) }), {}),
});

const Options = v.object({
  ...ContextSettings.entries,
  phase_model: v.optional(
    v.object({ planning_model: v.optional(nonEmptyText), execution_model: v.optional(nonEmptyText) }),
    {},
  ),
  disabled_tools: v.optional(
    v.pipe(v.array(v.pipe(nonEmptyText, v.transform(toOwnToolName))), v.transform(addEquivalentTools)),
    [],
  ),
  resident_tools: v.optional(toolNames, []),
  tpm_recovery: v.optional(RecoverySettings, {}),
  agent_max_threads: v.optional(v.pipe(count, v.maxValue(64, "must be at most 64")), 8),
  encodings: v.optional(EncodingSettings, {}),
  mcp_server: v.optional(v.object({ exposed_tools: v.optional(toolNames, []) }), {}),
});

const Permissions = v.object({
  allowed_tools: v.optional(toolNames, []),
  allowed_commands: allowedCommands,
  denied_commands: deniedCommands,
  denied_paths: deniedPaths,
  allowed_hosts: v.optional(v.array(v.pipe(nonEmptyText, v.toLowerCase())), []),
  pass_env: textList,
});

/** These are the settings of the agent itself. Each feature declares its own. */
const Config = v.object({
  model: v.optional(nonEmptyText),
  small_model: v.optional(nonEmptyText),
  providers: v.optional(v.record(v.string(), ProviderSettings), {}),
  options: v.optional(Options, {}),
  agents: v.optional(v.record(v.string(), Agent), {}),
  permissions: v.optional(Permissions, {}),
});

export type Config = v.InferOutput<typeof Config>;

/** A trait says how the loader treats a key, and every key below it. */
export type KeyTrait =
  /** A project may set it without trust. A key that lacks this needs trust, so a new one is safe by default. */
  | "harmless"
  /** To ignore a misspelling of it would weaken safety, so that is an error. */
  | "safety"
  /** Its list grows with each file, so that a later file cannot take back an earlier one's restriction. */
  | "additive"
  /** It is a list of what is allowed, which a project may narrow without trust. */
  | "allowList"
  /** It names a model. A project may name another of the same provider without trust. */
  | "model"
  /** It exists to stop the agent, so a run that skips it for want of trust must not look like a clean one. */
  | "guard"
  /** The shell expands its variables, which keeps a variable's value from being read as code. */
  | "shellCommand"
  /** An unset variable in it is empty, and no error. */
  | "mayBeUnset"
  /** Its value is never shown, and is masked. */
  | "secret"
  /** It is a program's arguments, in which the value of a flag such as `--token` is masked. */
  | "arguments"
  /** It is a URL whose path may hold a key, which is masked. */
  | "keyInPath"
  /** An editor's entry of the same name takes this entry's place, and inherits none of its credentials. */
  | "replacedWhole";

/** Each key is a dotted pattern, in which `*` stands for any one key. */
export type KeyTraits = Record<string, KeyTrait[]>;

const OWN_TRAITS: KeyTraits = {
  model: ["model"],
  small_model: ["model"],
  "providers.*.api_key": ["mayBeUnset"],
  "providers.*.headers": ["mayBeUnset"],
  "providers.*.models.*.context_window": ["harmless"],
  "providers.*.models.*.max_output_tokens": ["harmless"],
  "options.phase_model": ["model"],
  "options.disabled_tools": ["harmless", "safety", "additive"],
  "options.resident_tools": ["harmless"],
  "options.enable_auto_summarize": ["harmless"],
  "options.pruning": ["harmless"],
  "options.encodings": ["harmless"],
  "agents.*.model": ["model"],
  "agents.*.prompt": ["harmless"],
  "agents.*.description": ["harmless"],
  "agents.*.tools": ["safety"],
  "agents.*.tools.allowed": ["allowList"],
  permissions: ["safety"],
  "permissions.denied_commands": ["harmless", "additive"],
  "permissions.denied_paths": ["harmless", "additive"],
  "permissions.allowed_tools": ["allowList"],
  "permissions.allowed_commands": ["allowList"],
  "permissions.allowed_hosts": ["allowList"],
  "permissions.pass_env": ["allowList"],
};

export interface SettingDeclaration<Value = unknown> {
  /** The key is dotted, as in `options.web`. */
  key: string;
  /** The schema must have a default, since the key may be left out. */
  schema: v.GenericSchema<unknown, Value>;
  /** These patterns are whole, and begin with `key`. */
  traits?: KeyTraits;
  /**
   * Says whether a project's setting at or below the key only tightens what is in force, and so needs no trust. By
   * default it does if it changes nothing.
   */
  tightens?(setting: Setting, inForce: Config): boolean | undefined;
  /** Gives what is validated in place of a written setting, so that a fault in it need not stop bmo. */
  sanitize?(setting: Setting): Setting;
  read(config: Config): Value;
}

/** Declares a feature's setting. The feature lists it in its manifest, and gets its value from `read`. */
export function defineSetting<Value>(declaration: Omit<SettingDeclaration<Value>, "read">): SettingDeclaration<Value> {
  const path = declaration.key.split(".");
  return { ...declaration, read: (config) => readPath(config, path) as Value };
}

/** This is the whole config's schema: the agent's own settings, and those of the features. */
export interface ConfigSchema {
  shape: v.GenericSchema<unknown, Config>;
  has(path: string[], trait: KeyTrait): boolean;
  /** Finds the feature's declaration that a key falls under. */
  findDeclaration(path: string[]): SettingDeclaration | undefined;
}

export function buildConfigSchema(declarations: SettingDeclaration[]): ConfigSchema {
  const traits = [OWN_TRAITS, ...declarations.map((each) => each.traits ?? {})].flatMap((table) =>
    Object.entries(table),
  );
  const shape = declarations.reduce<TableShape>(
    (table, { key, schema }) => addKey(table, key.split("."), schema),
    Config,
  );
  return {
    shape: shape as v.GenericSchema as ConfigSchema["shape"],
    has: (path, trait) => traits.some(([pattern, all]) => all.includes(trait) && isUnder(path, pattern)),
    findDeclaration: (path) => declarations.find(({ key }) => isUnder(path, key)),
  };
}

type TableShape = v.ObjectSchema<v.ObjectEntries, undefined>;

function addKey({ entries }: TableShape, [key = "", ...below]: string[], schema: v.GenericSchema): TableShape {
  if (below.length === 0) return v.object({ ...entries, [key]: schema });
  const inner = (entries[key] as unknown as { wrapped: TableShape } | undefined)?.wrapped ?? v.object({});
  return v.object({ ...entries, [key]: v.optional(addKey(inner, below, schema), {}) });
}
