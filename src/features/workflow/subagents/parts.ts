import type { AgentRuntime, StagingService } from "../../../agent/index.ts";
import type { Git } from "../../../workspace/git.ts";

export interface AgentsParts extends StagingService {
  agent: AgentRuntime;
  git: Git;
}
