// Says what bmo's two entries in Zed's settings are, and where Zed keeps that file.
import { existsSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import { type Environment, findDirs, getOwnCommand } from "../../../config/dirs.ts";
import type { Json } from "../../../core/message.ts";

/** This is one of bmo's two entries in Zed's settings. */
export interface ZedEntry {
  section: string;
  name: string;
  subcommand: string;
  /** Zed needs these fields besides the command line. */
  fixed: Record<string, string>;
}

export const ZED_ENTRIES: [agentServer: ZedEntry, contextServer: ZedEntry] = [
  { section: "agent_servers", name: "BMO", subcommand: "acp", fixed: { type: "custom" } },
  { section: "context_servers", name: "bmo", subcommand: "serve-mcp", fixed: {} },
];

export function buildZedEntry(entry: ZedEntry, [command = "", ...leading]: string[]): Record<string, Json> {
  return { ...entry.fixed, command, args: [...leading, entry.subcommand], env: {} };
}

export function buildZedSettings(): Record<string, Json> {
  return Object.fromEntries(
    ZED_ENTRIES.map((entry) => [entry.section, { [entry.name]: buildZedEntry(entry, getOwnCommand()) }]),
  );
}

/** Finds the file that Zed reads the user's settings from. On macOS, Zed ignores `XDG_CONFIG_HOME`. */
export function findZedSettingsFile(env: Environment, platform: string = process.platform): string {
  const { home } = findDirs(env);
  const under = (folder: string): string => join(folder, "zed", "settings.json");
  if (platform === "win32") return join(env.APPDATA || join(home, "AppData", "Roaming"), "Zed", "settings.json");
  if (platform === "darwin") return under(join(home, ".config"));
  if (env.FLATPAK_XDG_CONFIG_HOME) return under(env.FLATPAK_XDG_CONFIG_HOME);

  const { XDG_CONFIG_HOME: xdg = "" } = env;
  const native = under(isAbsolute(xdg) ? xdg : join(home, ".config"));
  const flatpak = join(home, ".var", "app", "dev.zed.Zed");
  return !existsSync(native) && existsSync(flatpak) ? under(join(flatpak, "config")) : native;
}
