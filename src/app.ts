import { join } from "node:path";
import type { Feature } from "./agent/feature.ts";
import type { AgentRuntime } from "./agent/runtime.ts";
import { checkToolNames } from "./agent/tools/names.ts";
import { Project, type ProjectOptions } from "./api/project.ts";
import { type Dirs, findDirs } from "./config/dirs.ts";
import { displaySetting } from "./config/display.ts";
import { buildId } from "./config/executable.ts";
import { defaultConfig, type LoadedConfig, loadConfig } from "./config/load.ts";
import { trustNotices, unsetCredentials } from "./config/notices.ts";
import type { Config } from "./config/schema.ts";
import { secretsIn, secretsInConfig } from "./config/secrets.ts";
import type { Place } from "./core/effect.ts";
import { createMask, type Mask } from "./core/mask.ts";
import { a2aFeature } from "./features/a2a/index.ts";
import { agentsFeature } from "./features/agents/index.ts";
import type { Furnished } from "./features/agents/parts.ts";
import { autoCheckpointFeature } from "./features/auto-checkpoint/index.ts";
import { gitPlacesFeature } from "./features/bash/effects/git/feature.ts";
import { commandEnvironment } from "./features/bash/environment.ts";
import type { ExplainParts } from "./features/bash/explain.ts";
import { bashFeature } from "./features/bash/index.ts";
import { openBuffers } from "./features/buffers/index.ts";
import { commandsFeature } from "./features/commands/index.ts";
import { revokeCommandTrust } from "./features/commands/trust.ts";
import { contextFeature } from "./features/context/index.ts";
import { debuggerFeature } from "./features/debugger/index.ts";
import { evidenceFeature } from "./features/evidence/index.ts";
import { filesFeature } from "./features/files/index.ts";
import { hooksFeature } from "./features/hooks/index.ts";
import { instructionsFeature } from "./features/instructions/index.ts";
import { lspFeature } from "./features/lsp/index.ts";
import { mcpFeature } from "./features/mcp/index.ts";
import { memoryFeature } from "./features/memory/index.ts";
import { obligationsFeature } from "./features/obligations/index.ts";
import { obligationsOf } from "./features/obligations/ledger.ts";
import { providersFeature } from "./features/providers/index.ts";
import { questionsFeature } from "./features/questions/index.ts";
import { repetitionFeature } from "./features/repetition/index.ts";
import { retentionFeature } from "./features/retention/index.ts";
import { openSandbox, sandboxContains } from "./features/sandbox/index.ts";
import { openSecrets } from "./features/secrets/index.ts";
import { openSemantic } from "./features/semantic/index.ts";
import { sessionsFeature } from "./features/sessions/index.ts";
import { setupFeature } from "./features/setup/index.ts";
import { skillsFeature } from "./features/skills/index.ts";
import { openStaging } from "./features/staging/index.ts";
import { surroundingsFeature } from "./features/surroundings/index.ts";
import { telemetryFeature } from "./features/telemetry/index.ts";
import { committer } from "./features/tickets/commit.ts";
import { reconcilerOf, ticketsFeature } from "./features/tickets/index.ts";
import { todosFeature } from "./features/todos/index.ts";
import { trustFeature } from "./features/trust/index.ts";
import { capsuleOf } from "./features/undo/capsules.ts";
import { eraseSnapshots, openUndo } from "./features/undo/index.ts";
import { uninstallFeature } from "./features/uninstall/index.ts";
import { webFeature } from "./features/web/index.ts";
import { workflowFeature } from "./features/workflow/index.ts";
import { zedFeature } from "./features/zed/index.ts";
import { settingsFile } from "./features/zed/location.ts";
import { isConcealed } from "./policy/paths.ts";
import type { Rules } from "./policy/rules.ts";
import { openRouter, type Router } from "./providers/index.ts";
import { openShell } from "./shell/launch.ts";
import { Log } from "./store/log.ts";
import type { EditorBuffers } from "./workspace/buffers.ts";
import { diskFiles } from "./workspace/disk.ts";
import { encodingsFrom } from "./workspace/encodings.ts";
import { Git } from "./workspace/git.ts";
import { realPath } from "./workspace/real-path.ts";
import { type Folders, findFolders, openWorkspace } from "./workspace/workspace.ts";

/** Builds config, policy and features for one working folder. Nothing is opened or started until it is used. */
export function openProject(options: ProjectOptions): Project {
  const { env, flags = {}, trustProject = false, buffers } = options;
  const dirs = realDirs(findDirs(env));
  const folders = findFolders(options.folder, dirs.home);
  const defaultProvider = (config: Config): string | undefined => openRouter({ config, env, dirs }).defaultProvider();
  const inputs = { ...folders, dirs, env, flags, trustProject, defaultProvider };
  const loaded = options.withoutConfig ? defaultConfig() : loadConfig(inputs);
  const { config } = loaded;

  const router = openRouter({ config, env, dirs, unsetCredentials: unsetCredentials(loaded, env) });
  const keys = router.secrets();
  const mask = createMask([...secretsIn(env, keys.values), ...[config, loaded.replaced].flatMap(secretsInConfig)]);
  const commandEnv = commandEnvironment(env, keys.variables, config.permissions.pass_env);
  const log = new Log(dirs.data, mask, buildId());
  const wiring: Wiring = { options, loaded, dirs, router, mask, log, commandEnv, shared: [] };
  const snapshotFolder = join(dirs.data, "snapshots");
  const rules = rulesFor(loaded, options, folders.root, dirs);
  const { agent, git } = openTree(wiring, { folders, rules, snapshotFolder, buffers });
  const semantic = openSemantic(agent, { env, commandEnv });
  const conceals = (place: Place): boolean => isConcealed(place, rules);
  const makesCommits = config.options.auto_checkpoint.enabled && hasLocalFiles(config);

  function forgetGrants(): number {
    revokeCommandTrust(agent.workspace, dirs);
    return log.clearProjectGrants(rules.root);
  }

  wiring.shared.push(
    setupFeature(dirs, loaded, mask),
    trustFeature({ dirs, loaded, forgetGrants }),
    providersFeature({ router, config, env, dirs, root: rules.root, log, mask }),
    commandsFeature(agent, trustProject),
    sessionsFeature(agent, reconcilerOf(agent.workspace), (root) => eraseSnapshots(log, snapshotFolder, root)),
    retentionFeature(dirs.data, log),
    evidenceFeature(agent, loaded),
    debuggerFeature(agent),
    workflowFeature(config.options),
    zedFeature(agent, env, buffers),
    uninstallFeature(env, settingsFile),
    mcpFeature(agent, { loaded, env, commandEnv }),
    memoryFeature(agent, semantic.findEmbedder),
    webFeature(agent, env),
    a2aFeature(agent, env),
    telemetryFeature(agent, env),
  );
  agent.features.push(
    autoCheckpointFeature({ git, capsuleOf, isEnabled: makesCommits, isConcealed: conceals }),
    semantic.feature,
    ...wiring.shared,
  );
  return new Project(agent, {
    warnings: [...loaded.warnings, ...trustNotices(loaded), ...checkToolNames(agent)],
    untrusted: loaded.withheld.map(displaySetting),
  });
}

/** What a project's own tree and its sub-agents' worktrees have in common. */
interface Wiring {
  options: ProjectOptions;
  loaded: LoadedConfig;
  dirs: Dirs;
  router: Router;
  mask: Mask;
  log: Log;
  /** What commands on this machine get of the environment. */
  commandEnv: Record<string, string>;
  /** The features that serve every tree. */
  shared: Feature[];
}

interface Tree {
  folders: Folders;
  rules: Rules;
  snapshotFolder: string;
  buffers?: EditorBuffers;
}

/** The features that work on one tree of files. At each point of a run, features are asked in their order. */
function openTree(wiring: Wiring, tree: Tree): { agent: AgentRuntime; git: Git } {
  const { loaded, dirs, router, mask, log, commandEnv } = wiring;
  const { folders, rules, snapshotFolder } = tree;
  const { config } = loaded;
  const disk = diskFiles(dirs.cache);
  const sandbox = openSandbox({ settings: config.options.sandbox, folders, rules, disk, env: commandEnv });
  const encodings = encodingsFrom(config.options.encodings, folders.root, dirs.home);
  const workspace = openWorkspace(folders, sandbox.home, sandbox.files, encodings);
  const scratchFolder = join(dirs.data, "spill");
  const spillFolder = (sessionId: string): string => join(scratchFolder, sessionId);
  const ownFiles = openWorkspace(folders, dirs.home, disk, encodings);
  const chooseModel = router.choose;
  const agent: AgentRuntime = { config, rules, mask, log, workspace, ownFiles, features: [], chooseModel, spillFolder };

  const isLocal = hasLocalFiles(config);
  const conceals = (place: Place): boolean => isConcealed(place, rules);
  const edited = openBuffers(workspace, rules, isLocal ? tree.buffers : undefined);
  const commit = committer(workspace, edited.workspace);
  const git = new Git(folders.root, commandEnv);
  const writing = { workspace: edited.workspace, commit };
  // A proposal is reviewed anyway, so a worktree stages nothing.
  const stages = rules.staged && !rules.original;
  const staging = openStaging({ ...writing, disk, scratchFolder }, stages, (session) => log.topOf(session));
  const { placeFor, hasStaged } = staging;
  const commands = { shell: sandbox.shell, env: sandbox.env, workspace };
  const top = rules.original ?? rules.root;
  const hookEnv = { ...commandEnv, BMO_PROJECT_DIR: top, CLAUDE_PROJECT_DIR: top };
  const hookHost = { shell: openShell(), cwd: workspace.cwd, env: hookEnv, inputFolder: join(dirs.data, "hooks") };
  const alwaysScans = wiring.options.env.BMO_WATCH === "scan";
  const undo = openUndo({ agent, ...writing, git, isLocal }, { dirs, snapshotFolder, alwaysScans });
  const secrets = openSecrets({ workspace, mask, git }, rules);
  const policyContext: ExplainParts = {
    projectGrants: () => log.projectGrants(rules.root),
    refine: async (effects, signal) => undo.markIrreversible(await secrets.markReads(effects), signal),
  };

  agent.features.push(
    agentsFeature({
      agent,
      git,
      isLocal,
      placeFor,
      hasStaged,
      furnish: (...place) => openWorktree(wiring, rules, ...place),
    }),
    sandbox.feature,
    gitPlacesFeature({ ...commands, rules }),
    surroundingsFeature(workspace),
    instructionsFeature({ workspace, global: { folder: dirs.config, files: disk }, isConcealed: conceals }),
    skillsFeature(agent),
    edited.feature,
    ticketsFeature(workspace),
    filesFeature((session) => ({ ...placeFor(session), mask }), { isConcealed: conceals, isKey: secrets.isKey }),
    staging.feature(agent),
    todosFeature(),
    questionsFeature(),
    bashFeature({ ...commands, rules, mask, spillFolder, secrets }, policyContext),
    secrets.feature,
    undo.feature,
    lspFeature(agent, { loaded, commandEnv, placeFor }),
    obligationsFeature(config.contracts, { ...commands, track: undo.track, learn: secrets.learn }),
    hooksFeature(config.options.hooks, hookHost, mask, undo.track),
    contextFeature(agent),
    repetitionFeature(),
  );
  return { agent, git };
}

function openWorktree(wiring: Wiring, outer: Rules, folders: Folders, snapshotFolder: string): Furnished {
  const { loaded, options, dirs, commandEnv, shared } = wiring;
  const original = outer.original ?? outer.root;
  const rules = { ...rulesFor(loaded, options, folders.root, dirs), original };
  const { agent } = openTree(wiring, { folders, rules, snapshotFolder });
  agent.features.push(openSemantic(agent, { env: options.env, commandEnv }).feature);
  const own = [...agent.features];
  agent.features.push(...shared);
  return {
    agent,
    checksOf: (session) =>
      obligationsOf(loaded.config.contracts, folders.root, session).map(({ check, status }) => ({ check, status })),
    async close() {
      for (const feature of own) await feature.close?.();
    },
  };
}

function hasLocalFiles({ options }: Config): boolean {
  return options.sandbox.backend !== "ssh";
}

function rulesFor(loaded: LoadedConfig, options: ProjectOptions, root: string, dirs: Dirs): Rules {
  const { permissions, options: settings } = loaded.config;
  return {
    root,
    dirs,
    permissions: { ...permissions, allowed_tools: [...permissions.allowed_tools, ...(options.approvedTools ?? [])] },
    autoApprove: options.autoApprove ?? false,
    contained: sandboxContains(loaded),
    staged: settings.sandbox_mode === "staged",
  };
}

/** Policy compares these with paths whose links are resolved. */
function realDirs({ home, config, data, cache }: Dirs): Dirs {
  return { home: realPath(home), config: realPath(config), data: realPath(data), cache: realPath(cache) };
}
