import { dirname } from "node:path";
import type { PromptSection } from "../../../core/events.ts";
import { shorten } from "../../../core/format.ts";
import type { Skill } from "./library.ts";

const MAX_LISTED = 100;
/** The format's own limit. */
const MAX_DESCRIPTION = 1024;
const ALL_DESCRIPTIONS = 12_000;

const HEADING = `# Skills
When a task fits one of these, first read its file with view, and follow it as instructions. Paths in it are relative to its folder.`;

/** Many skills share the room for descriptions evenly. */
export function briefingsOn(skills: Skill[]): PromptSection[] {
  const offered = skills.filter(({ manual }) => !manual);
  if (offered.length === 0) return [];
  const listed = offered.slice(0, MAX_LISTED);
  const room = Math.min(MAX_DESCRIPTION, Math.floor(ALL_DESCRIPTIONS / listed.length));
  const lines = listed.map(
    ({ name, description, path }) => `- ${name} (${JSON.stringify(path)}): ${shorten(description, room)}`,
  );
  for (const { notice } of listed) if (notice) lines.push(`[${notice}]`);
  const shelves = new Set(offered.slice(MAX_LISTED).map(({ path }) => dirname(dirname(path))));
  if (shelves.size > 0) lines.push(`${offered.length - MAX_LISTED} more are in ${[...shelves].join(", ")}.`);
  return [{ topic: "skills", text: [HEADING, ...lines].join("\n") }];
}
