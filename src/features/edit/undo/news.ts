// Tells the model what a command changed, and both it and the user what undo cannot cover.
import { dirname } from "node:path";
import { isAboutContent } from "../../../core/file-state.ts";
import { capList, quoteIfOdd, shorten } from "../../../core/format.ts";
import { verbFor } from "../../../workspace/nodes.ts";
import { addChanges, type Changed, emptyChangeSet } from "./capsules.ts";

/** Deletions matter most, so more of them are named. */
const MOST_NAMED = { deleted: 10, changed: 5, created: 5 };
const LONGEST_NAME = 120;

export interface News {
  /** What has changed, for the model. */
  summary: string | undefined;
  hasDeletion: boolean;
  /** What undo cannot take back, for the model and the user. */
  warning: string | undefined;
}

/** A mass of files in one folder must not hide the few that lie elsewhere. */
function loneFirst(paths: string[]): string[] {
  const byFolder = [...Map.groupBy(paths.sort(), dirname)];
  const depthOf = (folder: string): number => folder.split(/[\\/]/).length;
  byFolder.sort(([a, inA], [b, inB]) => depthOf(a) - depthOf(b) || inA.length - inB.length);
  return [...byFolder.flatMap(([, names]) => names.slice(0, 3)), ...byFolder.flatMap(([, names]) => names.slice(3))];
}

/** `nameOf` gives a path as the model may see it. */
export function newsOf(records: Changed[], nameOf: (path: string) => string): News {
  const set = emptyChangeSet();
  for (const changed of records) addChanges(set, changed);
  const named = (path: string): string => shorten(quoteIfOdd(nameOf(path)), LONGEST_NAME);
  const list = (paths: string[], most: number): string =>
    paths.length > most
      ? capList(loneFirst(paths), most)
          .map((path, index) => (index < most ? named(path) : path))
          .join(", ")
      : paths.map(named).sort().join(", ");
  const sentence = (lead: string, paths: string[], most: number): string[] =>
    paths.length > 0 ? [`${lead} ${list(paths, most)}.`] : [];

  const byVerb = Map.groupBy([...set.changes.values()].filter(isAboutContent), verbFor);
  const pathsFor = (verb: keyof typeof MOST_NAMED): string[] => (byVerb.get(verb) ?? []).map(({ path }) => path);
  const hasDeletion = byVerb.has("deleted");
  const renamed = [...set.moved.values()].filter(({ isCache }) => !isCache);
  const summary = [
    ...sentence("Deleted", pathsFor("deleted"), MOST_NAMED.deleted),
    ...sentence("Changed", pathsFor("changed"), MOST_NAMED.changed),
    ...sentence("Created", pathsFor("created"), MOST_NAMED.created),
    ...renamed.slice(0, MOST_NAMED.changed).map(({ path, target }) => `Moved ${named(path)} to ${named(target)}.`),
    ...sentence("This or another session changed", [...set.disputed.keys()], MOST_NAMED.changed),
    ...(hasDeletion ? ["capsule_rollback with paths brings a file back."] : []),
  ];

  const unsaved = (...hows: string[]): string[] =>
    [...set.unsaved].flatMap(([path, how]) => (hows.includes(how) ? path : []));
  const warning = [
    ...sentence("Undo has no copy to bring back the deleted", unsaved("deleted"), MOST_NAMED.deleted),
    ...sentence("Undo has no copy to restore the changed", unsaved("changed", "shrunk"), MOST_NAMED.changed),
    ...sentence("Undo will not remove", unsaved("created", "arrived"), MOST_NAMED.created),
  ];
  return { summary: summary.join(" ") || undefined, hasDeletion, warning: warning.join(" ") || undefined };
}
