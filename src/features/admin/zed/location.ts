import { existsSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import { type Environment, findDirs } from "../../../config/dirs.ts";

/** Where Zed reads the user's settings from. On macOS it ignores `XDG_CONFIG_HOME`. */
export function settingsFile(env: Environment, platform: string = process.platform): string {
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
