import type { Operation, Project, ProviderOffer, ProviderSetUp } from "../../../api/index.ts";
import { EXIT, Problem } from "../../../core/errors.ts";
import type { Choice } from "../../../core/format.ts";
import { askHidden, askText, pick, tell } from "./ask.ts";
import { withKeys } from "./keys.ts";

interface Guide {
  project: Project;
  connect: Operation<unknown, ProviderSetUp>;
}

class Cancelled extends Problem {
  override readonly exitCode: number = EXIT.interrupted;
}

const BY_HAND = "No model is set up. Run bmo again, or `bmo auth <provider>`, or `bmo --model ollama/<model>`.";

const AFTER_FAILURE: Choice[] = [
  { value: "retry", label: "Try again" },
  { value: "back", label: "Choose another provider" },
];

/** Returns once a model has answered and is remembered. */
export async function guideFirstRun(guide: Guide, offers: ProviderOffer[]): Promise<void> {
  tell("\nWelcome to bmo. It needs a model to work with. Esc leaves.");
  for (;;) {
    const chosen = answered(await pick("Choose a provider", offers));
    const offer = offers.find(({ value }) => value === chosen);
    if (offer?.pointer) tell(`\n${offer.pointer}`);
    else if (offer && (await setUp(guide, { ...offer }))) return;
  }
}

/** False if the user goes back. */
async function setUp(guide: Guide, offer: ProviderOffer): Promise<boolean> {
  for (;;) {
    const question = offer.address ? "Server address" : "Server address, as in host:8000";
    if (offer.address !== undefined) offer.address = answered(await askText(question, offer.address));
    const key = offer.key_question ? answered(await askHidden(offer.key_question)) : "";
    try {
      tell(`${guide.connect.render(await connectTo(guide, offer, key))}\n`, "green");
      return true;
    } catch (error) {
      if (error instanceof Cancelled || !(error instanceof Problem)) throw error;
      tell(error.message, "red");
    }
    if (answered(await pick("What now?", AFTER_FAILURE)) === "back") return false;
  }
}

async function connectTo(
  { project, connect }: Guide,
  { value, address }: ProviderOffer,
  key: string,
): Promise<ProviderSetUp> {
  async function attempt(notice: string, model?: string): Promise<ProviderSetUp> {
    const input = { provider: value, address, model };
    const connection = await withKeys((signal) => {
      tell(`\n${notice}`, "dim");
      return project.invoke(connect, input, { signal, askSecret: async () => key });
    });
    return answered(connection);
  }

  const checking = "Checking with one short request...";
  const first = await attempt(address === undefined ? checking : "Asking the server for its models...");
  if (!first.models) return first;
  return attempt(checking, answered(await pick("Choose a model", first.models)));
}

function answered<Answer>(answer: Answer | undefined): Answer {
  if (answer === undefined) throw new Cancelled(BY_HAND);
  return answer;
}
