import { type AgentRuntime, defineFeature, type Feature } from "../../../agent/index.ts";
import type { Dirs, Environment } from "../../../config/dirs.ts";
import type { Config } from "../../../config/schema.ts";
import type { Mask } from "../../../core/mask.ts";
import type { Router } from "../../../providers/index.ts";
import type { Log } from "../../../store/log.ts";
import { authOperation } from "./auth.ts";
import { connectOperation } from "./connect.ts";
import { doctorOperation } from "./doctor.ts";
import { modelOperation } from "./model.ts";
import { modelsOperation } from "./models.ts";
import { recoveryOperation } from "./recovery.ts";
import { statusOperation } from "./status.ts";

export interface ProviderParts {
  router: Router;
  config: Config;
  env: Environment;
  dirs: Dirs;
  root: string;
  log: Log;
  mask: Mask;
}

export const providersFeature = defineFeature({
  name: "providers",
  scope: "project",
  create,
});

function create(agent: AgentRuntime): Feature {
  const parts: ProviderParts = { ...agent, env: agent.options.env, root: agent.rules.root };
  const { router, config, mask } = parts;
  const { sources } = router;
  sources.keys.onRead = (value) => mask.add({ name: "api_key", value });
  return {
    operations: [
      statusOperation(sources, config),
      recoveryOperation(sources, config),
      modelsOperation(sources, config),
      modelOperation(sources, config),
      authOperation(sources),
      connectOperation(parts),
      doctorOperation(parts),
    ],
    beforeRun: ({ signal }) => router.prepare(signal),
  };
}
