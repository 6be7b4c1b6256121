import { join } from "node:path";
import type { Effect } from "../../../../core/effect.ts";
import { isWithin } from "../../../../core/paths.ts";
import type { Word } from "../command.ts";
import { parseArguments } from "../flags.ts";
import { homeOf, noticed, orHere, placesOf, write, writes } from "../places.ts";
import { innerScripts, joined } from "../script.ts";
import { readsOfTrees } from "../walk.ts";
import { move, uprooting } from "../writers.ts";
import type { Inquiry } from "./shown.ts";

/** Keys that cannot make git run anything. */
const PLAIN_KEY = /^(user\.(name|email)|init\.defaultbranch|commit\.gpgsign|core\.autocrlf)$/i;

/** What a subcommand that is not read-only does to files that its approval must not cover. */
export async function changesOf(inquiry: Inquiry): Promise<Effect[]> {
  const { name, args } = inquiry;
  const parsed = parseArguments(args, "* -mbB= --message=");
  if (name === "config") return configWrites(inquiry);
  if (name === "mv") return (await move(inquiry)).effects;
  if (name === "rm" && !parsed.has("--cached")) return (await uprooting(parsed.operands, inquiry)).effects;
  if (name === "clean") return cleaned(inquiry);
  const messages = parsed.values("-m --message");
  const named = args.filter((word) => !messages.includes(word));
  const effects = await noticed(named, inquiry, /^(checkout|restore|clone|init|worktree|archive)$/.test(name));
  return [...effects, ...(await innerScripts(scriptsOf(inquiry), inquiry))];
}

function scriptsOf({ name, args }: Inquiry): Word[] {
  if (name === "rebase") return parseArguments(args, "* -x= --exec=").values("-x --exec");
  if (name === "difftool") return parseArguments(args, "* -x= --extcmd=").values("-x --extcmd");
  if (/^(clone|fetch|pull|push|ls-remote|archive)$/.test(name)) {
    return parseArguments(args, "* --upload-pack= --receive-pack= --exec=").values(
      "--upload-pack --receive-pack --exec",
    );
  }
  const start = args.findIndex(({ text }) => /^(submodule foreach|bisect run)$/.test(`${name} ${text}`));
  return start < 0 ? [] : [joined(parseArguments(args.slice(start + 1), "*", true).operands)];
}

async function configWrites(inquiry: Inquiry): Promise<Effect[]> {
  const { parsed, repository, scene, cwd } = inquiry;
  const { root } = scene.rules;
  if (parsed.has("-l --list --get --get-all --get-regexp")) return [];
  if (parsed.has("-f --file")) return writes(parsed.values("-f --file"), inquiry);
  if (parsed.has("--global")) return [write({ path: join(homeOf(scene), ".gitconfig") })];
  if (parsed.has("--system")) return [write({ path: "/etc/gitconfig" })];
  const isElsewhere = !isWithin(root, cwd) && !(repository && isWithin(repository.top, root));
  if (isElsewhere && PLAIN_KEY.test(parsed.operands[0]?.text ?? "")) return [write({ path: cwd })];
  return [write({ path: join(repository?.commonFolder ?? join(cwd, ".git"), "config") })];
}

/** The secret and denied files that git does not track, which `-x` removes although they are ignored. */
async function cleaned(inquiry: Inquiry): Promise<Effect[]> {
  const parsed = parseArguments(inquiry.args, "* -e= --exclude= --dry-run");
  if (!parsed.has("-x -X") || parsed.has("-n --dry-run")) return [];
  const top = inquiry.repository?.top ?? inquiry.cwd;
  const kept = new Set((await inquiry.tracked())?.map(({ name }) => join(top, name)));
  const spared = [".git", ...parsed.values("-e --exclude").map(({ text }) => text.replace(/\/$/, ""))];
  const found = await readsOfTrees(await placesOf(orHere(parsed.operands), inquiry), inquiry.scene, {
    takes: ({ name, place }) => !spared.includes(name) && !kept.has(place.path),
  });
  return found.map((effect) => (effect.kind === "read" ? write(effect) : effect));
}
