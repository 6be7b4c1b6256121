// `bmo trust` lets a project's config take full effect. Until then, each run records the guards that were skipped.
import * as v from "valibot";
import { type AgentRuntime, defineFeature, type Feature, operation } from "../../../agent/index.ts";
import { flag } from "../../../config/fields.ts";
import { formatKey } from "../../../config/settings.ts";
import { displaySetting, giveTrust, revokeTrust } from "../../../config/trust.ts";
import { plural } from "../../../core/format.ts";

export const trustFeature = defineFeature({ name: "trust", scope: "project", create });

function create({ dirs, loaded, log, rules, service }: AgentRuntime): Feature {
  /** Forgets the approvals that were given "always for this project", and says how many there were. */
  function forgetGrants(): number {
    service("commands").revokeTrust();
    return log.clearProjectGrants(rules.root);
  }

  const trust = operation({
    summary: "Let this project's config run commands, name servers and loosen policy",
    input: v.object({ revoke: flag("Withdraw trust, and forget this project's approvals") }),
    names: { cli: "trust" },
    id: "trustProject",
    // To someone who is giving trust, its absence is no news.
    hidesConfigWarnings: true,
    run: ({ revoke }) => {
      for (const claim of loaded.claims) (revoke ? revokeTrust : giveTrust)(claim, dirs);
      const files = loaded.claims.map(({ file, settings }) => ({
        file,
        settings: settings.map((each) => displaySetting(each, loaded.schema)),
      }));
      return { trusted: !revoke, files, approvals_forgotten: revoke ? forgetGrants() : 0 };
    },
    render({ trusted, files, approvals_forgotten }) {
      if (!trusted) return `This project is not trusted. Forgot ${plural(approvals_forgotten, "approval")}.`;
      if (files.length === 0) return "Nothing in this project's config needs trust.";
      const lines = files.flatMap(({ file, settings }) => [`Trusted ${file}:`, ...settings.map((line) => `  ${line}`)]);
      return [...lines, "Trust lapses if these settings change."].join("\n");
    },
  });

  const skipped = loaded.withheld.filter((setting) => loaded.schema.has(setting.path, "guard"));
  return {
    operations: [trust],
    async beforeRun({ session, parent }) {
      if (skipped.length === 0 || parent) return;
      const rule = "the project is not trusted: see `bmo trust`";
      const actions = skipped.map((setting) => `apply ${formatKey(setting.path)}`);
      const decisions = actions.map((action) => ({ action, rule, allowed: false, by: "policy" as const }));
      session.append("permission.decided", { callId: "", tool: "config", decisions });
    },
  };
}
