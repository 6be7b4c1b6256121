import * as v from "valibot";
import { type Feature, operation } from "../../agent/index.ts";
import type { Dirs } from "../../config/dirs.ts";
import { displaySetting } from "../../config/display.ts";
import type { LoadedConfig } from "../../config/load.ts";
import { dotted, isUnder } from "../../config/settings.ts";
import { giveTrust, revokeTrust } from "../../config/trust.ts";
import { flag } from "../../core/flag.ts";
import { plural } from "../../core/words.ts";

/** Settings that exist to stop the agent. A run that went without them must not look like a clean one. */
const GUARD_KEYS = [
  "contracts",
  "options.hooks.runloop",
  "options.hooks.lifecycle.session_start",
  "options.hooks.lifecycle.before_agent",
  "options.hooks.lifecycle.after_agent",
];

export interface TrustParts {
  dirs: Dirs;
  loaded: LoadedConfig;
  /** Forgets the approvals given "always for this project", and says how many there were. */
  forgetGrants(): number;
}

export function trustFeature({ dirs, loaded, forgetGrants }: TrustParts): Feature {
  const trust = operation({
    summary: "Let this project's config run commands, name servers and loosen policy",
    input: v.object({
      revoke: flag("Withdraw trust, and forget this project's approvals"),
    }),
    names: { cli: "trust" },
    id: "trustProject",
    // To someone who is giving trust, its absence is no news.
    hidesConfigWarnings: true,
    run: ({ revoke }) => {
      for (const claim of loaded.claims) (revoke ? revokeTrust : giveTrust)(claim, dirs);
      const files = loaded.claims.map(({ file, settings }) => ({ file, settings: settings.map(displaySetting) }));
      return { trusted: !revoke, files, approvals_forgotten: revoke ? forgetGrants() : 0 };
    },
    render({ trusted, files, approvals_forgotten }) {
      if (!trusted) return `This project is not trusted. Forgot ${plural(approvals_forgotten, "approval")}.`;
      if (files.length === 0) return "Nothing in this project's config needs trust.";
      const lines = files.flatMap(({ file, settings }) => [`Trusted ${file}:`, ...settings.map((line) => `  ${line}`)]);
      return [...lines, "Trust lapses if these settings change."].join("\n");
    },
  });

  const skipped = loaded.withheld.filter((setting) => isUnder(setting.path, ...GUARD_KEYS));
  return {
    operations: [trust],
    async beforeRun({ session, parent }) {
      if (skipped.length === 0 || parent) return;
      const rule = "the project is not trusted: see `bmo trust`";
      const actions = skipped.map((setting) => `apply ${dotted(setting.path)}`);
      const decisions = actions.map((action) => ({ action, rule, allowed: false, by: "policy" as const }));
      session.append("permission.decided", { callId: "", tool: "config", decisions });
    },
  };
}
