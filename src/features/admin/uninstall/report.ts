// The output of `bmo uninstall`, and its text.
import { plural } from "../../../core/format.ts";

/** This path has to do with bmo, and is not deleted. */
export interface LeftInPlace {
  path: string;
  because: string;
}

export interface UninstallReport {
  dry_run: boolean;
  /** This lists each file, link and folder, in the order of deletion. */
  paths: string[];
  /** These providers have keys in the system's keychain. */
  keychain_keys: string[];
  left: LeftInPlace[];
  /** These are signs that bmo is running, which only a dry run gets past. */
  running: string[];
}

export function renderUninstallReport({ dry_run, paths, keychain_keys, left, running }: UninstallReport): string {
  const heading = `${dry_run ? "Would delete" : "Deleted"} ${plural(paths.length, "path")}`;
  return [
    paths.length > 0 ? formatSection(heading, paths) : "There is nothing to delete.",
    formatSection(dry_run ? "Would remove from the keychain" : "Removed from the keychain", keychain_keys),
    renderLeftInPlace(left),
    formatSection("bmo is running, and must be ended first", running),
  ]
    .filter(Boolean)
    .join("\n\n");
}

export function renderLeftInPlace(left: LeftInPlace[]): string {
  const items = left.map(({ path, because }) => `${path}: ${because}`);
  return formatSection("Left in place", items);
}

/** Gives no text for an empty list. A line break in a name is escaped, since it could pass for another path. */
export function formatSection(heading: string, items: string[]): string {
  if (items.length === 0) return "";
  return [`${heading}:`, ...items.map((item) => `  ${item.replaceAll("\n", "\\n")}`)].join("\n");
}
