// The runtime joins config, policy, the log and the features for one tree of files.
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Dirs, type Environment, findDirs, getBuildId } from "../config/dirs.ts";
import { defaultConfig, type LoadedConfig, listUnsetCredentials, loadConfig } from "../config/load.ts";
import { buildConfigSchema, type Config } from "../config/schema.ts";
import { buildCommandEnv, findConfigSecrets, findEnvSecrets } from "../config/secrets.ts";
import type { Table } from "../config/settings.ts";
import { NotFound, UsageProblem } from "../core/errors.ts";
import { newId } from "../core/hash.ts";
import { createMask, type Mask } from "../core/mask.ts";
import { isWithin } from "../core/paths.ts";
import type { Rules } from "../policy/rules.ts";
import { openRouter, type Router } from "../providers/index.ts";
import { Log } from "../store/log.ts";
import type { StoredSession } from "../store/session.ts";
import { createDiskFiles } from "../workspace/disk.ts";
import type { EditorBuffers } from "../workspace/files.ts";
import { Git } from "../workspace/git.ts";
import { realPath } from "../workspace/paths.ts";
import { compileEncodings, type Folders, findFolders, openWorkspace, type Workspace } from "../workspace/workspace.ts";
import type { Feature } from "./feature.ts";
import type { FeatureManifest } from "./manifest.ts";
import type { Run } from "./run.ts";
import type { Services } from "./services.ts";

export interface ProjectOptions {
  folder: string;
  env: Environment;
  /** The command line's settings come in the shape of a config file. */
  flags?: Table;
  autoApprove?: boolean;
  /** These tools need no prompt, besides those that the config allows. */
  approvedTools?: string[];
  trustProject?: boolean;
  /** The file tools go through these open files of an editor. */
  buffers?: EditorBuffers;
  /** No config file is read. This is for help, and for operations that need no config. */
  withoutConfig?: boolean;
}

/** A project's own tree and its sub-agents' worktrees have these parts in common. */
interface SharedParts {
  readonly options: ProjectOptions;
  readonly manifests: readonly FeatureManifest[];
  readonly config: Config;
  /** This has the config as it was written, with the source of each setting. */
  readonly loaded: LoadedConfig;
  readonly dirs: Dirs;
  readonly log: Log;
  readonly mask: Mask;
  readonly router: Router;
  /** Commands on this machine get this much of the environment. */
  readonly commandEnv: Record<string, string>;
}

/** The agent and its features work with these parts. */
export interface AgentRuntime extends SharedParts {
  readonly rules: Rules;
  readonly features: Feature[];
  /** The model's tools work on these files, which a sandbox may keep on another machine. */
  readonly workspace: Workspace;
  /** This is the workspace on this machine, where the user's attachments are even if the agent works elsewhere. */
  readonly ownFiles: Workspace;
  readonly git: Git;
  /** Undo keeps its copies of this tree's files in this folder. */
  readonly snapshotFolder: string;
  /** Gives the folder for a session's output that is too long for the context. */
  spillFolder(sessionId: string): string;
  /** Gives what another feature provides. That feature is created first if it has to be. */
  service<Name extends keyof Services>(name: Name): Services[Name];
  /** Opens the same project, with the same config, in a sub-agent's worktree. */
  openWorktree(folders: Folders, snapshotFolder: string): AgentRuntime;
  /** Ends whatever this tree's own features have started. */
  closeFeatures(): Promise<void>;
}

/** Reads the config for a working folder, and creates the features. */
export function openRuntime(manifests: FeatureManifest[], options: ProjectOptions): AgentRuntime {
  const { env, flags = {}, trustProject = false } = options;
  const dirs = resolveDirs(findDirs(env));
  const folders = findFolders(options.folder, dirs.home);
  const schema = buildConfigSchema(manifests.flatMap(({ settings = [] }) => settings));
  const defaultProvider = (config: Config): string | undefined => openRouter({ config, env, dirs }).defaultProvider();
  const loaded = options.withoutConfig
    ? defaultConfig(schema)
    : loadConfig({ ...folders, schema, dirs, env, flags, trustProject, defaultProvider });
  const { config } = loaded;

  const router = openRouter({ config, env, dirs, unsetCredentials: listUnsetCredentials(loaded, env) });
  const keys = router.secrets();
  const inConfig = [config, loaded.replaced].flatMap((table) => findConfigSecrets(table, schema));
  const mask = createMask([...findEnvSecrets(env, keys.values), ...inConfig]);
  const commandEnv = buildCommandEnv(env, keys.variables, config.permissions.pass_env);
  const log = new Log(dirs.data, mask, getBuildId());
  const shared = { options, manifests, config, loaded, dirs, log, mask, router, commandEnv };
  return openTree(shared, folders, join(dirs.data, "snapshots"));
}

/** A worktree is given the user's own tree as `original`, and takes the features of project scope from there. */
function openTree(shared: SharedParts, folders: Folders, snapshotFolder: string, original?: UsersTree): AgentRuntime {
  const { options, manifests, config, dirs } = shared;
  const own = new Map<FeatureManifest, Feature>();
  const features: Feature[] = [];

  function getFeature(manifest: FeatureManifest): Feature {
    if (original && manifest.scope === "project") return original.getFeature(manifest);
    return own.getOrInsertComputed(manifest, () => manifest.create(agent));
  }

  const allowed_tools = [...config.permissions.allowed_tools, ...(options.approvedTools ?? [])];
  const rules: Rules = Object.freeze({
    root: folders.root,
    original: original?.root,
    dirs,
    permissions: Object.freeze({ ...config.permissions, allowed_tools }),
    autoApprove: options.autoApprove ?? false,
    facts: () => Object.assign({}, ...sourcesOfFacts.map((feature) => feature.policyFacts?.())),
  });
  const encodings = compileEncodings(config.options.encodings, folders.root, dirs.home);

  const agent: AgentRuntime = {
    ...shared,
    rules,
    features,
    get workspace() {
      return agent.service("sandbox").workspace;
    },
    ownFiles: openWorkspace(folders, dirs.home, createDiskFiles(dirs.cache), encodings),
    git: new Git(folders.root, shared.commandEnv),
    snapshotFolder,
    spillFolder: (sessionId) => join(dirs.data, "spill", sessionId),
    service<Name extends keyof Services>(name: Name) {
      const manifest = manifests.find((each) => each.name === name);
      if (!manifest) throw new Error(`The feature "${name}" is needed, and is not in the table in app.ts`);
      return getFeature(manifest).service as Services[Name];
    },
    openWorktree: (...place) => openTree(shared, ...place, original ?? { root: folders.root, getFeature }),
    async closeFeatures() {
      for (const manifest of manifests) await own.get(manifest)?.close?.();
    },
  };
  features.push(...manifests.map(getFeature));
  const sourcesOfFacts = features.filter((feature) => feature.policyFacts);
  return agent;
}

interface UsersTree {
  root: string;
  getFeature(manifest: FeatureManifest): Feature;
}

/** Policy compares these folders with paths whose links are resolved. */
function resolveDirs({ home, config, data, cache }: Dirs): Dirs {
  return { home: realPath(home), config: realPath(config), data: realPath(data), cache: realPath(cache) };
}

/** Finds the session with this id, or without one the folder's latest. */
export function findSession(
  { log, workspace }: Pick<AgentRuntime, "log" | "workspace">,
  id?: string,
  where: "here" | "anywhere" = "here",
): StoredSession {
  const session = id ? log.find(id.toLowerCase()) : log.latest(workspace.cwd);
  if (!session && id) throw new NotFound(`There is no session ${id}. Find its id with \`bmo session list\`.`);
  if (!session) throw new NotFound(`There is no session in ${workspace.cwd} yet. Give bmo a task to begin one.`);
  if (where === "here" && !isWithin(workspace.root, session.folder) && existsSync(session.folder)) {
    throw new UsageProblem(`Session ${id} belongs to another project. Add --cwd ${session.folder}.`);
  }
  return session;
}

/** Keeps text that does not fit in the context where the model can read it, and returns the path. */
export function saveToSpill({ agent, session }: Run, text: string): string {
  const folder = agent.spillFolder(session.id);
  const file = join(folder, `${newId("text")}.txt`);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  writeFileSync(file, text, { mode: 0o600 });
  return file;
}
