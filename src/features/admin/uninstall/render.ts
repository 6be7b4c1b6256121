import { plural } from "../../../core/format.ts";

/** Something that has to do with bmo, and stays. */
export interface Left {
  path: string;
  because: string;
}

export interface Uninstalled {
  dry_run: boolean;
  /** Each file, link and folder, in the order of deletion. */
  paths: string[];
  /** The providers whose keys are in the system's keychain. */
  keychain_keys: string[];
  left: Left[];
  /** Signs that bmo is running, which only a dry run gets past. */
  running: string[];
}

export function renderUninstalled({ dry_run, paths, keychain_keys, left, running }: Uninstalled): string {
  const heading = `${dry_run ? "Would delete" : "Deleted"} ${plural(paths.length, "path")}`;
  return [
    paths.length > 0 ? listed(heading, paths) : "There is nothing to delete.",
    listed(dry_run ? "Would remove from the keychain" : "Removed from the keychain", keychain_keys),
    renderLeft(left),
    listed("bmo is running, and must be ended first", running),
  ]
    .filter(Boolean)
    .join("\n\n");
}

export function renderLeft(left: Left[]): string {
  return listed(
    "Left in place",
    left.map(({ path, because }) => `${path}: ${because}`),
  );
}

/** Empty if there is nothing to list. A line break in a name could pass for another path. */
export function listed(heading: string, items: string[]): string {
  return items.length > 0
    ? [`${heading}:`, ...items.map((item) => `  ${item.replaceAll("\n", "\\n")}`)].join("\n")
    : "";
}
