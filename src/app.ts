import { join } from "node:path";
import { assembleProject, type Project, type ProjectOptions } from "./agent/project.ts";
import { type Dirs, findDirs } from "./config/dirs.ts";
import { displaySetting } from "./config/display.ts";
import { buildId } from "./config/executable.ts";
import { defaultConfig, loadConfig } from "./config/load.ts";
import { trustNotices, unsetCredentials } from "./config/notices.ts";
import type { Config } from "./config/schema.ts";
import { secretsIn } from "./config/secrets.ts";
import type { Place } from "./core/effect.ts";
import type { Feature } from "./core/feature.ts";
import { createMask } from "./core/mask.ts";
import { autoCheckpointFeature } from "./features/auto-checkpoint/index.ts";
import { commandEnvironment } from "./features/bash/environment.ts";
import { bashFeature } from "./features/bash/index.ts";
import { contextFeature } from "./features/context/index.ts";
import { filesFeature } from "./features/files/index.ts";
import { hooksFeature } from "./features/hooks/index.ts";
import { instructionsFeature } from "./features/instructions/index.ts";
import { obligationsFeature } from "./features/obligations/index.ts";
import { providersFeature } from "./features/providers/index.ts";
import { repetitionFeature } from "./features/repetition/index.ts";
import { openRetention } from "./features/retention/index.ts";
import { openSandbox, sandboxContains } from "./features/sandbox/index.ts";
import { sessionsFeature } from "./features/sessions/index.ts";
import { setupFeature } from "./features/setup/index.ts";
import { openStaging } from "./features/staging/index.ts";
import { surroundingsFeature } from "./features/surroundings/index.ts";
import { committer } from "./features/tickets/commit.ts";
import { reconcilerOf, ticketsFeature } from "./features/tickets/index.ts";
import { todosFeature } from "./features/todos/index.ts";
import { trustFeature } from "./features/trust/index.ts";
import { capsuleOf } from "./features/undo/capsules.ts";
import { undoFeature } from "./features/undo/index.ts";
import { isConcealed } from "./policy/paths.ts";
import type { Rules } from "./policy/rules.ts";
import { openRouter } from "./providers/index.ts";
import { openShell } from "./shell/launch.ts";
import { Log } from "./store/log.ts";
import { diskFiles } from "./workspace/disk.ts";
import { Git } from "./workspace/git.ts";
import { realPath } from "./workspace/real-path.ts";
import { findFolders, openWorkspace } from "./workspace/workspace.ts";

/** Builds config, policy and features for one working folder. Nothing is opened or started until it is used. */
export function openProject(options: ProjectOptions): Project {
  const { env, flags = {}, trustProject = false, autoApprove = false, approvedTools = [] } = options;
  const dirs = realDirs(findDirs(env));
  const folders = findFolders(options.folder, dirs.home);
  const defaultProvider = (config: Config): string | undefined => openRouter({ config, env, dirs }).defaultProvider();
  const loaded = options.withoutConfig
    ? defaultConfig()
    : loadConfig({ ...folders, dirs, env, flags, trustProject, defaultProvider });
  const { config } = loaded;

  const router = openRouter({ config, env, dirs, unsetCredentials: unsetCredentials(loaded, env) });
  const keys = router.secrets();
  const mask = createMask(secretsIn(env, keys.values));
  const commandEnv = commandEnvironment(env, keys.variables, config.permissions.pass_env);
  const log = new Log(dirs.data, mask, buildId());
  const disk = diskFiles(dirs.cache);
  const permissions = { ...config.permissions, allowed_tools: [...config.permissions.allowed_tools, ...approvedTools] };
  const staged = config.options.sandbox_mode === "staged";
  const rules: Rules = {
    root: folders.root,
    dirs,
    permissions,
    autoApprove,
    contained: sandboxContains(loaded),
    staged,
  };
  const sandbox = openSandbox({ settings: config.options.sandbox, folders, rules, disk, env: commandEnv });
  const workspace = openWorkspace(folders, dirs.home, sandbox.files);
  const conceals = (place: Place): boolean => isConcealed(place, rules);
  const spillFolder = (sessionId: string): string => join(dirs.data, "spill", sessionId);
  const hookHost = { shell: openShell(), cwd: folders.cwd, env: commandEnv, inputFolder: join(dirs.data, "hooks") };

  const commit = committer(workspace);
  const staging = openStaging({ workspace, commit, disk, scratchFolder: join(dirs.data, "spill") }, staged);
  const isLocal = config.options.sandbox.backend !== "ssh";
  const git = new Git(folders.root, commandEnv);
  const retention = openRetention(dirs.data, log);
  const ownFiles = openWorkspace(folders, dirs.home, disk);
  const features: Feature[] = [];
  const agent = { config, rules, log, mask, workspace, ownFiles, features, spillFolder, chooseModel: router.choose };
  features.push(
    setupFeature(dirs, loaded, mask),
    trustFeature({ dirs, loaded, forgetGrants: () => log.clearProjectGrants(rules.root) }),
    providersFeature({ router, config, env, dirs, root: folders.root, log, mask }),
    sandbox.feature,
    surroundingsFeature(folders),
    instructionsFeature({ workspace, global: { folder: dirs.config, files: disk }, isConcealed: conceals }),
    ticketsFeature(workspace),
    filesFeature((session) => ({ ...staging.placeFor(session), mask }), conceals),
    staging.feature(agent),
    undoFeature({ agent, commit, git }, { dirs, isLocal, isSweepDue: retention.isDue }),
    autoCheckpointFeature({
      git,
      capsuleOf,
      isEnabled: config.options.auto_checkpoint.enabled && isLocal,
      isConcealed: conceals,
    }),
    obligationsFeature(config.contracts, { workspace, shell: sandbox.shell, env: sandbox.env }),
    sessionsFeature(agent, reconcilerOf(workspace)),
    retention.feature,
    todosFeature(),
    bashFeature({ shell: sandbox.shell, workspace, rules, mask, env: sandbox.env, spillFolder }, () =>
      log.projectGrants(rules.root),
    ),
    hooksFeature(config.options.hooks, hookHost, mask),
    contextFeature(agent),
    repetitionFeature(),
  );

  return assembleProject(agent, {
    warnings: [...loaded.warnings, ...trustNotices(loaded)],
    untrusted: loaded.withheld.map(displaySetting),
  });
}

/** Policy compares these with paths whose links are resolved. */
function realDirs({ home, config, data, cache }: Dirs): Dirs {
  return { home: realPath(home), config: realPath(config), data: realPath(data), cache: realPath(cache) };
}
