import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Config } from "../config/schema.ts";
import { NotFound, UsageProblem } from "../core/errors.ts";
import { newId } from "../core/hash.ts";
import type { Mask } from "../core/mask.ts";
import type { ChosenModel } from "../core/model.ts";
import { isWithin } from "../core/paths.ts";
import type { Rules } from "../policy/rules.ts";
import type { Log } from "../store/log.ts";
import type { StoredSession } from "../store/session.ts";
import type { Workspace } from "../workspace/workspace.ts";
import type { Feature } from "./feature.ts";
import type { Run } from "./run.ts";

/** What the agent and its features work with, in one tree of files. */
export interface AgentRuntime {
  config: Config;
  rules: Rules;
  log: Log;
  mask: Mask;
  workspace: Workspace;
  /** The workspace on this machine, where the user's attachments are even if the agent works elsewhere. */
  ownFiles: Workspace;
  features: Feature[];
  chooseModel(name: string | undefined): ChosenModel;
  spillFolder(sessionId: string): string;
}

/** The session with this id, or without one the folder's latest. */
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
