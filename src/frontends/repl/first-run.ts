// These questions come before the REPL opens: whether to trust a project's config, and which provider to use.
import type { Project, ProviderOffer, ProviderSetUp } from "../../api/index.ts";
import { EXIT, Problem } from "../../core/errors.ts";
import type { Choice } from "../../core/format.ts";
import { toVisible } from "../terminal/output.ts";
import { askHidden, askText, dropTypeAhead, pickChoice, printParagraph, readPlainLine, withKeys } from "./pickers.ts";

class Cancelled extends Problem {
  override readonly exitCode: number = EXIT.interrupted;
}

const NO_MODEL_ADVICE = "No model is set up. Run bmo again, or `bmo auth <provider>`, or `bmo --model ollama/<model>`.";

const AFTER_FAILURE: Choice[] = [
  { value: "retry", label: "Try again" },
  { value: "back", label: "Choose another provider" },
];

/** Shows in full the settings that need trust, and asks for it. */
export async function askTrust(settings: string[]): Promise<boolean> {
  printParagraph("This project's config asks for:");
  process.stdout.write(`\n${settings.map((line) => `  ${toVisible(line)}\n`).join("")}\n`);
  printParagraph(
    "Such settings can run commands as you, or send your code elsewhere. If you say no, bmo works without them.",
  );
  for (;;) {
    const answer = (await dropTypeAhead()) && (await readPlainLine("Trust these settings? [y/N] "));
    if (answer === undefined) throw new Problem("Nothing was trusted or run.");
    if (/^y(es)?$/i.test(answer.trim())) return true;
    if (/^(no?)?$/i.test(answer.trim())) return false;
    printParagraph("Type y or n, then Enter.");
  }
}

/** Guides the user to a provider, and returns once a model has answered and is saved. */
export async function guideFirstRun(project: Project, offers: ProviderOffer[]): Promise<void> {
  printParagraph("\nWelcome to bmo. It needs a model to work with. Esc leaves.");
  for (;;) {
    const chosen = requireAnswer(await pickChoice("Choose a provider", offers));
    const offer = offers.find(({ value }) => value === chosen);
    if (offer?.pointer) printParagraph(`\n${offer.pointer}`);
    else if (offer && (await setUpProvider(project, { ...offer }))) return;
  }
}

/** Returns false if the user goes back to the list of providers. */
async function setUpProvider(project: Project, offer: ProviderOffer): Promise<boolean> {
  for (;;) {
    const question = offer.address ? "Server address" : "Server address, as in host:8000";
    if (offer.address !== undefined) offer.address = requireAnswer(await askText(question, offer.address));
    const key = offer.key_question ? requireAnswer(await askHidden(offer.key_question)) : "";
    try {
      printParagraph(`${project.operation("connectProvider").render(await connectTo(project, offer, key))}\n`, "green");
      return true;
    } catch (error) {
      if (error instanceof Cancelled || !(error instanceof Problem)) throw error;
      printParagraph(error.message, "red");
    }
    if (requireAnswer(await pickChoice("What now?", AFTER_FAILURE)) === "back") return false;
  }
}

async function connectTo(project: Project, { value, address }: ProviderOffer, key: string): Promise<ProviderSetUp> {
  async function attempt(notice: string, model?: string): Promise<ProviderSetUp> {
    const input = { provider: value, address, model };
    const connection = await withKeys((signal) => {
      printParagraph(`\n${notice}`, "dim");
      return project.invoke(project.operation("connectProvider"), input, { signal, askSecret: async () => key });
    });
    return requireAnswer(connection);
  }

  const checking = "Checking with one short request...";
  const first = await attempt(address === undefined ? checking : "Asking the server for its models...");
  if (!first.models) return first;
  return attempt(checking, requireAnswer(await pickChoice("Choose a model", first.models)));
}

function requireAnswer<Answer>(answer: Answer | undefined): Answer {
  if (answer === undefined) throw new Cancelled(NO_MODEL_ADVICE);
  return answer;
}
