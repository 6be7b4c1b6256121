import { Problem } from "../../../core/errors.ts";
import { visible } from "../../terminal/text.ts";
import { tell } from "./ask.ts";
import { dropTypeAhead, readPlainLine } from "./keys.ts";

/** Shows in full the settings that need trust, and asks for it. */
export async function askTrust(settings: string[]): Promise<boolean> {
  tell("This project's config asks for:");
  process.stdout.write(`\n${settings.map((line) => `  ${visible(line)}\n`).join("")}\n`);
  tell("Such settings can run commands as you, or send your code elsewhere. If you say no, bmo works without them.");
  for (;;) {
    const answer = (await dropTypeAhead()) && (await readPlainLine("Trust these settings? [y/N] "));
    if (answer === undefined) throw new Problem("Nothing was trusted or run.");
    if (/^y(es)?$/i.test(answer.trim())) return true;
    if (/^(no?)?$/i.test(answer.trim())) return false;
    tell("Type y or n, then Enter.");
  }
}
