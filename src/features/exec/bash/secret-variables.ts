// Decides whether a script's shell holds the environment's secrets. Mostly it has only stand-ins, and the programs that
// need an approval get the true values as they start. So what runs unprompted has no secret to slice or encode.
import { type Effect, type ExecEffect, mayChangeFiles } from "../../../core/effect.ts";
import type { MaskedEnv } from "../../../core/mask.ts";
import type { Ruling, ShellAction } from "../../../shell/contract.ts";

const LISTS_VARIABLES = /^(env|printenv|set|export( -p)?|(declare|typeset)( -[px]+)?)$/;

/** The secrets that the shell itself must have, because the script does more with them than hand them to a program. */
export function secretsHandledBy(script: string, effects: Effect[], { secrets }: MaskedEnv): string[] {
  if (!effects.some(mayChangeFiles)) return [];
  const execs = effects.filter((effect): effect is ExecEffect => effect.kind === "exec");
  if (execs.some(({ text }) => LISTS_VARIABLES.test(text))) return Object.keys(secrets);
  const handedOver = execs.flatMap(({ readOnly, inner, text }) => (readOnly || inner ? [] : text)).join("\n");
  return Object.keys(secrets).filter((name) => {
    const count = (text: string, pattern: string): number => text.match(new RegExp(pattern, "g"))?.length ?? 0;
    const whole = String.raw`\$(${name}\b|\{${name}\})`;
    const mentions = count(script, String.raw`\b${name}\b(?!=)`);
    return mentions > count(handedOver, whole) + count(script, String.raw`\b\w+="?${whole}"? +[\w./]`);
  });
}

/** What the model must know if a script that starts no approved program has looked at a secret. */
export function noteOnStandIns(script: string, effects: Effect[], { secrets }: MaskedEnv): string[] {
  const named = Object.keys(secrets).filter((name) => new RegExp(String.raw`\b${name}\b`).test(script));
  if (named.length === 0 || effects.some(mayChangeFiles)) return [];
  return [`In a read-only script, the secret in ${named.join(", ")} is a stand-in of the same length.`];
}

/** The same ruling, for a program that is to get the true values. */
export function withSecrets(ruling: Ruling & { allowed: true }, action: ShellAction, veiled: MaskedEnv): Ruling {
  if (action.kind !== "exec") return ruling;
  const changed = Object.entries(action.changedEnv).filter(
    ([name, value]) => name in veiled.secrets || veiled.unveil(value) !== value,
  );
  const unveiled = Object.fromEntries(changed.map(([name, value]) => [name, veiled.unveil(value)]));
  const env = { ...veiled.secrets, ...unveiled, ...ruling.env };
  return { allowed: true, argv: (ruling.argv ?? action.argv).map(veiled.unveil), env };
}
