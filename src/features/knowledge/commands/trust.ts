import { dirname, join } from "node:path";
import type { Call } from "../../../agent/index.ts";
import type { Dirs } from "../../../config/dirs.ts";
import { giveTrust, isTrusted, revokeTrust, type TrustClaim } from "../../../config/trust.ts";
import { Refusal } from "../../../core/errors.ts";
import { listFoldersDown } from "../../../core/paths.ts";
import type { Folders } from "../../../workspace/workspace.ts";
import type { Command } from "./library.ts";

/** The nearest comes first. */
export function projectCommandFolders({ root, cwd }: Folders): string[] {
  return listFoldersDown(root, cwd)
    .map((folder) => join(folder, ".bmo", "commands"))
    .reverse();
}

/** An agent can have more tools than the user's choice, and either key can lead to another provider. */
function claimsOf({ name, path, task }: Command): TrustClaim["settings"] {
  const keys = (["agent", "model"] as const).filter((key) => task?.[key] !== undefined);
  return keys.map((key) => ({ path: [name, key], value: task?.[key], source: path }));
}

/** Asks once for all the commands of a project's folder, and again when their agents or models change. */
export async function requireTrust(command: Command, all: Command[], dirs: Dirs, call: Call): Promise<void> {
  if (command.source === "user" || claimsOf(command).length === 0) return;
  const file = dirname(command.path);
  const claim = { file, settings: all.filter(({ path }) => dirname(path) === file).flatMap(claimsOf) };
  if (isTrusted(claim, dirs)) return;

  const lines = claim.settings.map(({ path: [name, key], value }) => `  /${name}  ${key}: ${value}`);
  const details = [`The commands in ${file} choose who gets your code, and with which tools:`, ...lines].join("\n");
  if (!(await call.confirm?.(details, "Trust these choices?"))) {
    throw new Refusal(
      `/${command.name} was not run: its choice of agent or model is not trusted. ` +
        `Agree when asked, use --trust-project, or take those keys out of ${command.path}.`,
    );
  }
  giveTrust(claim, dirs);
}

export function revokeCommandTrust(folders: Folders, dirs: Dirs): void {
  for (const file of projectCommandFolders(folders)) revokeTrust({ file, settings: [] }, dirs);
}
